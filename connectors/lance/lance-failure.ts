/**
 * What Lance's errors mean. They have no codes, so their words are matched here and nowhere else. The words are then
 * dropped: they hold Rust source paths, and can repeat a request to S3 together with its token.
 */
import { constants } from "node:os";
import { type ErrorCode, type ErrorDetails, GraphfeedError, messageOf } from "../../feed/errors.js";

const RETRY = { action: "retry" } as const;

/** A missing file and an unknown failure have no `reason`, since neither is known to last. */
const MEANINGS = {
  missing_file: ["internal", "a file is missing", {}],
  denied: ["internal", "permission is denied", { reason: "permission_denied", remedy: RETRY }],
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
  ) {
    const [code, problem, details] = MEANINGS[kind];
    super(code, `Lance could not read or write its data: ${problem}`, details, detail ? { cause: detail } : {});
    this.problem = problem;
  }
}

const DAMAGE =
  /corrupt file|invalid magic|file size is too small|Invalid range \d+\.\.\d+ for object|range overflows|failed to decode Protobuf/i;
const NEWER = /Please upgrade|cannot be (read|written) by this version of Lance|unsupported (lance )?file version/i;

export function lanceFailure(error: unknown): GraphfeedError {
  if (error instanceof GraphfeedError) return error;
  const words = messageOf(error);
  if (/Generic S3 error|Error performing \w+ (request|http)/.test(words)) {
    const failure = ofS3(words);
    if (failure !== undefined) return failure;
  }
  const number = Number(/\(os error (\d+)\)/.exec(words)?.[1]);
  const errno = Object.entries(constants.errno).find(([, value]) => value === number)?.[0];
  if (errno !== undefined) return new LanceFailure(ofErrno(errno), `the system answered ${errno}`);
  if (/\bNot found: |\bwas not found\b/.test(words))
    return new LanceFailure("missing_file", /Not found: ([^\s,?]+)(,|$)/m.exec(words)?.[1]?.concat(" is missing"));
  if (NEWER.test(words)) return new LanceFailure("unsupported");
  return new LanceFailure(DAMAGE.test(words) ? "damaged" : "unknown");
}

/** Undefined for an object that is absent. Lance has retried by then, and all but a plain refusal is taken to pass. */
function ofS3(words: string): LanceFailure | undefined {
  const status = /status code: (\d{3})/.exec(words)?.[1];
  const code = /<Code>(\w{1,60})<\/Code>/.exec(words)?.[1];
  if (status === "404") return undefined;
  const answer = status === undefined ? "S3 did not answer" : `S3 answered ${status}${code ? ` ${code}` : ""}`;
  return new LanceFailure(code === "AccessDenied" ? "denied" : "unavailable", answer);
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
