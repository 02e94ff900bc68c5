/**
 * What Lance's errors mean. They have no codes, so their words are matched here and nowhere else. The words are then
 * dropped: they hold Rust source paths, and can repeat a request to S3 together with its token.
 */
import { constants } from "node:os";
import { type ErrorCode, type ErrorDetails, GraphfeedError, messageOf } from "../../feed/errors.js";
import { s3Verdict, type S3Verdict } from "../objects/s3-answers.js";

/** The cause of a failure to append, since LanceDB takes such a vector only in a merge. */
export const NAN_IN_VECTOR = "a vector holds NaN";
const RETRY = { action: "retry" } as const;

/** A missing file and an unknown failure have no `reason`, since neither is known to last. */
const MEANINGS = {
  missing_file: ["internal", "a file is missing", {}],
  denied: ["internal", "permission is denied", { reason: "permission_denied" }],
  no_space: ["service_unavailable", "the disk is full", { reason: "no_space", remedy: RETRY }],
  unavailable: ["service_unavailable", "the storage is unavailable", { reason: "storage_unavailable", remedy: RETRY }],
  damaged: ["internal", "a file is damaged", { reason: "damaged", remedy: { action: "restore" } }],
  unsupported: ["internal", "a file needs a newer Lance", { reason: "newer_format", remedy: { action: "upgrade" } }],
  unknown: ["internal", "the cause is unknown", {}],
} as const satisfies Record<string, readonly [ErrorCode, string, ErrorDetails]>;

export type LanceFailureKind = keyof typeof MEANINGS;

/** A failed call into Lance. Its message names no file, so it may be part of an HTTP answer. Its cause may name one. */
export class LanceFailure extends GraphfeedError {
  /** A few plain words, such as "a file is damaged", for a message that says what could not be done. */
  readonly problem: string;

  constructor(
    readonly kind: LanceFailureKind,
    detail?: string,
    /** S3 would not take the credentials. */
    readonly refusedCredentials = false,
  ) {
    const [code, problem, details] = MEANINGS[kind];
    super(code, `Lance could not read or write its data: ${problem}`, details, detail ? { cause: detail } : {});
    this.problem = problem;
  }
}

const S3_KINDS: Record<S3Verdict, LanceFailureKind> = {
  passing: "unavailable",
  expired: "unavailable",
  permission_denied: "denied",
  no_such_bucket: "unknown",
  unsupported_store: "unknown",
  damaged: "damaged",
  unknown: "unknown",
};

const DAMAGE =
  /corrupt file|invalid magic|file size is too small|failed to fill whole buffer|Invalid range \d+\.\.\d+ for object|range overflows|failed to decode Protobuf/i;
const NEWER = /Please upgrade|cannot be (read|written) by this version of Lance|unsupported (lance )?file version/i;

export function lanceFailure(error: unknown): GraphfeedError {
  if (error instanceof GraphfeedError) return error;
  const words = messageOf(error);
  if (/Generic S3 error|store: "S3"|Error performing \w+ (request|http)/.test(words)) {
    const failure = ofS3(words);
    if (failure !== undefined) return failure;
  }
  const number = Number(/\(os error (\d+)\)/.exec(words)?.[1]);
  const errno = Object.entries(constants.errno).find(([, value]) => value === number)?.[0];
  if (errno !== undefined) return new LanceFailure(ofErrno(errno), `the system reported ${errno}`);
  if (/\bNot found: |\bwas not found\b/.test(words))
    return new LanceFailure("missing_file", /Not found: ([^\s,?]+)(,|$)/m.exec(words)?.[1]?.concat(" is missing"));
  if (/commit conflict|concurrent (writers|transaction)|Failed to commit the transaction after/i.test(words))
    return new LanceFailure("unknown", "another writer came first, or the store does not list its objects in order");
  if (NEWER.test(words)) return new LanceFailure("unsupported");
  if (DAMAGE.test(words)) return new LanceFailure("damaged");
  if (words.includes("Vector column contains NaN")) return new LanceFailure("unknown", NAN_IN_VECTOR);
  // These are about types and values, and end before the place in Lance's source.
  return new LanceFailure(
    "unknown",
    /\b(?:Schema|Compute|Cast|Invalid argument) error: ([^\n/]+?)(?:, \/|$)/im.exec(words)?.[1],
  );
}

/** Undefined for an object that is absent. */
function ofS3(words: string): LanceFailure | undefined {
  const status = Number(/\bstatus(?: code)?: (\d{3})/.exec(words)?.[1] ?? 0);
  const code = /<Code>([\w.]{1,60})<\/Code>/.exec(words)?.[1];
  if (status === 404 && code !== "NoSuchBucket" && !/<html|page not found/i.test(words)) return undefined;
  const verdict = s3Verdict(status, code);
  const answer = status === 0 ? "S3 gave no complete answer" : `S3 answered ${status}${code ? ` ${code}` : ""}`;
  return new LanceFailure(S3_KINDS[verdict], answer, verdict === "expired" || verdict === "permission_denied");
}

function ofErrno(errno: string): LanceFailureKind {
  if (errno === "ENOENT" || errno === "ENOTDIR") return "missing_file";
  if (errno === "EACCES" || errno === "EPERM") return "denied";
  return errno === "ENOSPC" || errno === "EDQUOT" ? "no_space" : "unavailable";
}

/** A denied or timed-out read does not count. */
export function isMissingFile(error: unknown): boolean {
  return error instanceof LanceFailure && error.kind === "missing_file";
}
