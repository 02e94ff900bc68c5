/** Suites on MinIO, behind a proxy that counts requests and puts faults in them. */
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, vi } from "vitest";
import { BUCKET, CREDENTIALS, missingForMinio, startMinio } from "../rig/minio.js";
import { describeNeeding } from "../rig/needs.js";

export const s3Error = (status, code) => ({ status, body: `<Error><Code>${code}</Code><Message>no</Message></Error>` });

/**
 * The suite is given `s3`. `s3.meddle(line, forward)` may answer a request in the server's place, with "hang up" too.
 * `s3.env` is for a child process.
 */
export function describeOnS3(name: string, suite) {
  describeNeeding(missingForMinio(), name, () => {
    const requests = [];
    const agent = new Agent({ keepAlive: true, timeout: 2000 });
    let [minio, places] = [undefined, 0];
    const s3 = {
      env: {},
      meddle: undefined,
      place: () => `s3://${BUCKET}/place-${++places}`,
      /** The method and path of each request that the work makes. */
      counted: async (work) => {
        requests.length = 0;
        await work();
        return requests.splice(0);
      },
    };
    const proxy = createServer(async (incoming, outgoing) => {
      const { method, url, headers } = incoming;
      const line = `${method} ${url.replace(/[?&]x-id=\w+/, "")}`;
      requests.push(line);
      try {
        const sent = await buffer(incoming);
        const forward = async () => {
          const [answer] = await once(
            request(minio.endpoint, { method, path: url, headers, agent }).end(sent),
            "response",
          );
          return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
        };
        const answer = (await s3.meddle?.(line, forward)) ?? (await forward());
        if (answer === "hang up") outgoing.destroy();
        else outgoing.writeHead(answer.status, answer.headers).end(answer.body);
      } catch {
        outgoing.destroy();
      }
    });
    beforeAll(async () => {
      minio = await startMinio();
      await once(proxy.listen(0, "127.0.0.1"), "listening");
      const endpoint = `http://127.0.0.1:${proxy.address().port}`;
      s3.env = {
        AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
        AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
        AWS_ENDPOINT_URL: endpoint,
        AWS_ENDPOINT_URL_S3: endpoint,
        AWS_REGION: "us-east-1",
        AWS_ALLOW_HTTP: "true",
        AWS_EC2_METADATA_DISABLED: "true",
      };
      for (const [variable, value] of Object.entries(s3.env)) vi.stubEnv(variable, value);
    });
    afterEach(() => (s3.meddle = undefined));
    afterAll(async () => {
      proxy.close().closeAllConnections();
      agent.destroy();
      await minio?.stop();
    });
    suite(s3);
  });
}
