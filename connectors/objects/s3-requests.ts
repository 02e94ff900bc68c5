/** Requests to S3, and their retries. The SDK's own retries are off, since they would hide a lost answer. */
import { setTimeout as sleep } from "node:timers/promises";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { s3Verdict, type S3Verdict } from "./s3-answers.js";
import { accessTo, forgetCredentials, moveBucket, type S3Access } from "./s3-client.js";

const ATTEMPTS = 8;
/** For credentials that fail. Each attempt asks their source again, which can take seconds. */
const CREDENTIAL_ATTEMPTS = 3;
const FIRST_PAUSE_MS = 25;

export type Request<T> = (access: S3Access) => Promise<T>;

interface SdkFailure {
  readonly Code?: string;
  /** The bucket's own, where a request was signed for another. */
  readonly Region?: string;
  readonly $metadata?: { readonly httpStatusCode?: number };
  readonly $response?: { readonly headers?: Readonly<Record<string, string>> };
}

function fieldsOf(error: unknown): SdkFailure {
  return typeof error === "object" && error !== null ? error : {};
}

/** Zero when no answer came. */
export function statusOf(error: unknown): number {
  return fieldsOf(error).$metadata?.httpStatusCode ?? 0;
}

/** A bucket that does not exist is a mistake, and a gateway's own page says nothing about the object. */
export function isAbsent(error: unknown): boolean {
  const { Code, $response } = fieldsOf(error);
  if (statusOf(error) !== 404) return false;
  return Code === undefined
    ? !/^text\/(html|plain)/.test($response?.headers?.["content-type"] ?? "")
    : Code !== "NoSuchBucket";
}

/** Repeats it while its failure may pass. `action` completes "S3 could not …". */
export async function persistently<T>(bucket: string, action: string, request: Request<T>): Promise<T> {
  for (let attempt = 1, refusals = 0; ; attempt++) {
    let access: S3Access | undefined;
    try {
      access = await signedAccess(bucket);
      return await request(access);
    } catch (error) {
      if (error instanceof GraphfeedError) throw error;
      const { Code, Region, $response } = fieldsOf(error);
      const region = $response?.headers?.["x-amz-bucket-region"] ?? Region;
      if (region && region !== access?.region && [301, 307, 400].includes(statusOf(error)) && attempt < ATTEMPTS) {
        moveBucket(bucket, region);
        continue;
      }
      const verdict = access === undefined ? "expired" : s3Verdict(statusOf(error), Code);
      // A key that was replaced is refused like one that never had the right.
      const refused = verdict === "expired" || verdict === "permission_denied";
      if (refused) forgetCredentials();
      const again = refused ? ++refusals < CREDENTIAL_ATTEMPTS : verdict === "passing";
      if (!again || attempt >= ATTEMPTS) throw failure(action, error, verdict);
      await sleep(FIRST_PAUSE_MS * 2 ** attempt * (0.5 + Math.random() / 2));
    }
  }
}

/** Credentials are fetched before the request, so that their failure is not taken for a write without an answer. */
async function signedAccess(bucket: string): Promise<S3Access> {
  const access = await accessTo(bucket);
  await access.client.config.credentials();
  return access;
}

function failure(action: string, error: unknown, verdict: S3Verdict): GraphfeedError {
  // Only its words: the error itself holds the signed request.
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const name = cause instanceof Error && cause.name !== "Error" ? `${cause.name}: ` : "";
  const status = statusOf(error);
  const isBare = status >= 300 && fieldsOf(error).Code === undefined;
  const message = `S3 could not ${action}: ${isBare ? `it answered ${status}` : name + messageOf(cause)}`;
  if (verdict === "unknown") return new GraphfeedError("internal", message);
  if (verdict === "passing" || verdict === "expired") {
    const reason = verdict === "expired" ? "no_valid_credentials" : "storage_unavailable";
    return new GraphfeedError("service_unavailable", message, { reason, remedy: { action: "retry" } });
  }
  return new GraphfeedError("internal", message, {
    reason: verdict,
    ...(verdict === "damaged" && { remedy: { action: "restore" } }),
  });
}
