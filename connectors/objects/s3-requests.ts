/** Requests to S3, and what their failures mean. The SDK's own retries are off, since they would hide a lost answer. */
import { setTimeout as sleep } from "node:timers/promises";
import type * as Sdk from "@aws-sdk/client-s3";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { s3Settings } from "./s3-address.js";

const ATTEMPTS = 8;
const FIRST_PAUSE_MS = 25;
const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_MS = 20_000;

export type Request<T> = (client: Sdk.S3Client, sdk: typeof Sdk) => Promise<T>;

const clients = new Map<string, Sdk.S3Client>();

/** The SDK takes a fifth of a second to load, which a local graph never pays. */
async function connected(): Promise<[Sdk.S3Client, typeof Sdk]> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const sdk = await import("@aws-sdk/client-s3");
  const settings = s3Settings();
  const key = JSON.stringify([settings, process.env.AWS_ACCESS_KEY_ID, process.env.AWS_PROFILE]);
  const client =
    clients.get(key) ??
    new sdk.S3Client({
      ...settings,
      forcePathStyle: settings.endpoint !== undefined,
      followRegionRedirects: true,
      maxAttempts: 1,
      // Stores that are not Amazon's often lack the newer checksums.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_MS },
    });
  clients.set(key, client);
  return [client, sdk];
}

/** Zero when no answer came. */
export function statusOf(error: unknown): number {
  return (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode ?? 0;
}

/** A bucket that does not exist is a mistake, not an absent object. */
export function isAbsent(error: unknown): boolean {
  return statusOf(error) === 404 && !(error instanceof Error && error.name === "NoSuchBucket");
}

function mayPass(error: unknown): boolean {
  const [status, name] = [statusOf(error), error instanceof Error ? error.name : ""];
  if (name === "CredentialsProviderError" || status === 401 || status === 403) return false;
  if (/Region is missing|Invalid URL/.test(messageOf(error))) return false;
  // 409 is S3's answer to two conditional writes at once, and means try again.
  return (
    status < 300 || (status >= 500 && status !== 501) || [408, 409, 429].includes(status) || name === "RequestTimeout"
  );
}

/** Repeats it while its failure may pass. `action` completes "S3 could not …". */
export async function persistently<T>(action: string, request: Request<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request(...(await connected()));
    } catch (error) {
      if (error instanceof GraphfeedError) throw error;
      const passing = mayPass(error);
      if (!passing || attempt === ATTEMPTS) {
        // Only its words: the error itself holds the signed request.
        const cause = error instanceof AggregateError ? (error.errors[0] as unknown) : error;
        const reason = `${cause instanceof Error && cause.name !== "Error" ? `${cause.name}: ` : ""}${messageOf(cause)}`;
        throw new GraphfeedError(passing ? "service_unavailable" : "internal", `S3 could not ${action}: ${reason}`);
      }
      await sleep(FIRST_PAUSE_MS * 2 ** attempt * (0.5 + Math.random() / 2));
    }
  }
}
