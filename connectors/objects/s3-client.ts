/** The region, endpoint and credentials that reach a bucket. The SDK resolves them, and Lance is told the result. */
import type * as Sdk from "@aws-sdk/client-s3";
import { GraphfeedError } from "../../feed/errors.js";

const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_MS = 20_000;
/** Stores that are not Amazon's take any region. */
const ANY_REGION = "us-east-1";

export interface S3Access {
  readonly client: Sdk.S3Client;
  readonly sdk: typeof Sdk;
  readonly region: string;
  /** Of a store that is not Amazon's. The bucket then goes in the path. */
  readonly endpoint: string | undefined;
}

const accesses = new Map<string, Promise<S3Access>>();
/** Only for the buckets that have said that they are in another region than the configured one. */
const bucketRegions = new Map<string, string>();
/** All clients share it, so that a replaced client leaves no connections behind. */
let requestHandler: Sdk.S3ClientResolvedConfig["requestHandler"] | undefined;

export function accessTo(bucket: string): Promise<S3Access> {
  const endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT");
  const region = bucketRegions.get(bucket) ?? variable("AWS_REGION", "AWS_DEFAULT_REGION") ?? (endpoint && ANY_REGION);
  const key = JSON.stringify([endpoint, region, process.env.AWS_ACCESS_KEY_ID, process.env.AWS_PROFILE]);
  let access = accesses.get(key);
  if (access === undefined) {
    accesses.set(key, (access = newAccess(endpoint, region)));
    access.catch(() => accesses.delete(key));
  }
  return access;
}

/** The next request fetches them from their source again, whatever expiry they claim. */
export function forgetCredentials(): void {
  accesses.clear();
}

export function moveBucket(bucket: string, region: string): void {
  bucketRegions.set(bucket, region);
}

function variable(...names: string[]): string | undefined {
  return names.map((name) => process.env[name]).find(Boolean);
}

/** What is not given comes from AWS's configuration file. */
async function newAccess(givenEndpoint: string | undefined, givenRegion: string | undefined): Promise<S3Access> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  // The SDK takes a fifth of a second to load, which a local graph never pays.
  const sdk = await import("@aws-sdk/client-s3");
  const configured = (): Sdk.S3ClientResolvedConfig => new sdk.S3Client().config;
  const endpoint = givenEndpoint ?? (await configured().serviceConfiguredEndpoint?.());
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint)))
    throw new GraphfeedError("internal", "the endpoint of S3 must be an http:// or https:// address", {
      reason: "invalid_endpoint",
    });
  const region =
    givenRegion ??
    (await configured()
      .region()
      .catch(() => endpoint && ANY_REGION));
  if (region === undefined)
    throw new GraphfeedError("internal", "S3 needs a region: set AWS_REGION", { reason: "no_region" });
  const settings = {
    region,
    endpoint,
    forcePathStyle: endpoint !== undefined,
    maxAttempts: 1,
    // Or a credentials file that has been renewed would never be read again.
    ignoreCache: true,
    // Stores that are not Amazon's often lack the newer checksums.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: requestHandler ?? { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_MS },
  } as const;
  const client = new sdk.S3Client(settings);
  requestHandler = client.config.requestHandler;
  return { client, sdk, region, endpoint };
}
