import { BlobTooLarge, MAX_BLOB_BYTES } from "../../connectors/lance/blobs.js";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import type { Operation } from "../../connectors/lance/format/transaction.js";
import { isMissingFile, LanceFailure } from "../../connectors/lance/library.js";
import type { TableHandles } from "../../connectors/lance/table-handles.js";
import { isErrno } from "../../connectors/objects/errno.js";
import { isTransient } from "../../connectors/objects/transient.js";
import { GraphfeedError, overLimit, quote } from "../../feed/errors.js";
import { Malformed } from "../../feed/malformed.js";
import { type Pin, type Property, Unretained } from "../../feed/source.js";
import { missingKey, type TableType } from "./table-type.js";

/** One version of a table. Its state is its commit's id. */
export interface TablePin extends Pin {
  readonly type: TableType;
  readonly branch: string;
  readonly manifest: Manifest;
  /** On the table, or on the copy that is kept of this version. */
  readonly handles: TableHandles;
  /** The table itself still has it. */
  readonly live: boolean;
  /** What made it, if that is stored. */
  operation(): Promise<Operation | undefined>;
}

export function keyIndexesOf({ type, state }: TablePin): readonly number[] {
  if (type.keyIndexes === undefined) throw missingKey(type, state);
  return type.keyIndexes;
}

export function hiddenIndexesOf({ type }: TablePin, hidden: ReadonlySet<Property>): number[] {
  return type.properties.flatMap((property, index) => (hidden.has(property) ? index : []));
}

/** Says what a failure to read a version means. Only a file that is absent is a gap. */
export function readFailure(pin: TablePin, error: unknown): unknown {
  if (error instanceof GraphfeedError && !(error instanceof LanceFailure)) return error;
  pin.handles.forget();
  if (error instanceof Unretained || isErrno(error, "ENOENT") || isMissingFile(error))
    return new Unretained(`a file of ${pin.state} is gone`, { cause: error }, pin.state);
  if (!(error instanceof BlobTooLarge)) return unreadable(`${pin.state} of table ${pin.type.name}`, error);
  const message = `a value of column ${quote(error.column)} at ${pin.state} is larger than ${MAX_BLOB_BYTES >> 20} MiB; exclude the column`;
  return overLimit(message, "blob_bytes", MAX_BLOB_BYTES, error.bytes);
}

/**
 * Only what is known to last gets a `reason`, which is what stops a sink. The cause may name files. It reaches logs and
 * the command line, but no HTTP answer.
 */
export function unreadable(what: string, failure: unknown): GraphfeedError {
  const { code, details } = failure instanceof GraphfeedError ? failure : meaningOf(failure);
  const problem = code === "service_unavailable" ? " just now" : (PROBLEMS.get(details.reason) ?? "");
  const cause = failure instanceof LanceFailure ? (failure.cause ?? failure) : failure;
  return new GraphfeedError(code, `${what} cannot be read${problem}`, details, { cause });
}

const PROBLEMS = new Map<string | undefined, string>([
  ["permission_denied", ": permission is denied"],
  ["damaged", ": a file is damaged, or uses a feature of Lance that this graphfeed lacks"],
  ["newer_format", ": it uses a feature of Lance that this graphfeed lacks"],
]);

/** For a failure of our own reading of Lance's files. */
function meaningOf(failure: unknown): LanceFailure {
  if (failure instanceof Malformed) return new LanceFailure("damaged");
  if (isErrno(failure, "EACCES", "EPERM")) return new LanceFailure("denied");
  return new LanceFailure(isTransient(failure) ? "unavailable" : "unknown");
}
