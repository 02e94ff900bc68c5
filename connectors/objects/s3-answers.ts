/** What an answer of S3 says about trying again. The SDK's failures and Lance's are judged alike. */

export type S3Verdict =
  | "passing"
  /** The credentials have run out, and new ones may work. */
  | "expired"
  | "permission_denied"
  | "no_such_bucket"
  | "unsupported_store"
  /** A part was asked for that lies past the object's end. */
  | "damaged"
  | "unknown";

const EXPIRED = /Expired|TokenRefreshRequired|InvalidToken|InvalidClientTokenId/;
const PASSING = /RequestTimeout|RequestTimeTooSkewed|Throttl|SlowDown|IncompleteBody|BadDigest|SHA256Mismatch/;

/** `status` is zero when no answer came. `code` is S3's name for the error, which the answer to a HEAD never has. */
export function s3Verdict(status: number, code: string | undefined): S3Verdict {
  if (code === undefined ? status === 400 : EXPIRED.test(code)) return "expired";
  if (PASSING.test(code ?? "")) return "passing";
  if (status === 401 || status === 403) return "permission_denied";
  if (code === "NoSuchBucket") return "no_such_bucket";
  if (status === 416) return "damaged";
  if (status === 501) return "unsupported_store";
  // 409 is the answer to two conditional writes at once. A 404 that is not S3's own comes from a gateway with nothing behind it.
  return status < 300 || status >= 500 || [404, 408, 409, 429].includes(status) ? "passing" : "unknown";
}
