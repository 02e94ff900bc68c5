/** A loopback server before the suite's S3, which plays what MinIO cannot: regions, expiring keys, and unsorted listings. */
import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { PutBucketPolicyCommand, S3Client } from "@aws-sdk/client-s3";
import { onTestFinished, vi } from "vitest";
import { BUCKET, CREDENTIALS } from "../rig/minio.js";

/**
 * `answer({ url, key, region, token }, forward)` may answer in S3's place. Requests go on unsigned to a bucket that is
 * made public, so any key will do. Until the test ends, the AWS_ variables lead here.
 */
export async function startFront(s3, answer) {
  const behind = s3.env.AWS_ENDPOINT_URL;
  const client = new S3Client({
    endpoint: behind,
    region: "us-east-1",
    credentials: CREDENTIALS,
    forcePathStyle: true,
  });
  const Resource = [`arn:aws:s3:::${BUCKET}`, `arn:aws:s3:::${BUCKET}/*`];
  const Statement = [{ Effect: "Allow", Principal: { AWS: ["*"] }, Action: ["s3:*"], Resource }];
  await client.send(
    new PutBucketPolicyCommand({ Bucket: BUCKET, Policy: JSON.stringify({ Version: "2012-10-17", Statement }) }),
  );
  client.destroy();

  const server = createServer(async (incoming, outgoing) => {
    const { authorization = "", "x-amz-security-token": token, ...headers } = incoming.headers;
    const [, key, region] = /Credential=([^/]+)\/\d+\/([^/]+)/.exec(authorization) ?? [];
    try {
      const sent = await buffer(incoming);
      const forward = async (path = incoming.url) => {
        const [got] = await once(request(behind, { method: incoming.method, path, headers }).end(sent), "response");
        return { status: got.statusCode, headers: got.headers, body: await buffer(got) };
      };
      const given = (await answer({ url: incoming.url, key, region, token }, forward)) ?? (await forward());
      outgoing.writeHead(given.status, given.headers).end(given.body);
    } catch {
      outgoing.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(() => server.close().closeAllConnections());
  useVariables({ AWS_ENDPOINT_URL: endpoint, AWS_ENDPOINT_URL_S3: endpoint });
  return endpoint;
}

/** Until the test ends. Undefined removes one. */
export function useVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const former = process.env[name];
    vi.stubEnv(name, value);
    onTestFinished(() => void vi.stubEnv(name, former));
  }
}

export const ORDERS = {
  "no order": (entries) => entries.toSorted((a, b) => hash("md5", a).localeCompare(hash("md5", b))),
  "reverse order": (entries) => entries.toReversed(),
};

/** An `answer` that lists a folder of under 1,000 objects in another order, in pages of at most `pageSize`. */
export const listingIn =
  (order, pageSize) =>
  async ({ url }, forward) => {
    const [path, search] = url.split("?");
    const query = new URLSearchParams(search);
    if (query.get("list-type") !== "2") return undefined;
    const from = Number(query.get("continuation-token"));
    const end = from + Math.min(pageSize, Number(query.get("max-keys") ?? pageSize));
    for (const name of ["continuation-token", "max-keys"]) query.delete(name);
    const whole = String((await forward(`${path}?${query}`)).body);
    const entries = order(whole.match(/<(Contents|CommonPrefixes)>.*?<\/\1>/gs) ?? []);
    const more = end < entries.length;
    const next = more ? `<NextContinuationToken>${end}</NextContinuationToken>` : "";
    const page = `<IsTruncated>${more}</IsTruncated>${next}${entries.slice(from, end).join("")}`;
    return { status: 200, body: `<ListBucketResult>${page}</ListBucketResult>` };
  };
