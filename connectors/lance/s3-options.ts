/** Lance has an S3 client of its own, which would find another region, endpoint or identity than the SDK does. */
import { s3Place } from "../objects/s3-address.js";
import type { S3Access } from "../objects/s3-client.js";
import { persistently } from "../objects/s3-requests.js";

/** The SDK renews credentials five minutes before they expire, and these options then change. */
export function s3Options(address: string): Promise<Record<string, string>> {
  const { bucket } = s3Place(address);
  return persistently(bucket, "be reached", async (access) => {
    const { accessKeyId, secretAccessKey, sessionToken } = await access.client.config.credentials();
    return {
      aws_region: access.region,
      aws_access_key_id: accessKeyId,
      aws_secret_access_key: secretAccessKey,
      ...(sessionToken !== undefined && { aws_session_token: sessionToken }),
      ...(await endpointOptions(bucket, access)),
    };
  });
}

async function endpointOptions(bucket: string, access: S3Access): Promise<Record<string, string>> {
  const { client, region, endpoint } = access;
  if (endpoint !== undefined) return { aws_endpoint: endpoint, allow_http: String(/^http:/i.test(endpoint)) };
  const { config } = client;
  const [UseFIPS, UseDualStack] = [await config.useFipsEndpoint(), await config.useDualstackEndpoint()];
  const { url } = config.endpointProvider({ Bucket: bucket, Region: region, UseFIPS, UseDualStack });
  // Lance's own choice is right for these, and also reaches the other buckets that a cloned table names.
  if (!UseFIPS && !UseDualStack && url.hostname.endsWith(".amazonaws.com")) return {};
  return { aws_endpoint: url.href.replace(/\/$/, ""), aws_virtual_hosted_style_request: "true" };
}
