import { GraphfeedError, hasCode } from "../../feed/errors.js";
import { isErrno } from "./errno.js";
import { isNoSpace } from "./no-space.js";

const EXHAUSTED = ["EMFILE", "ENFILE", "ENOMEM", "ENOBUFS"];
const INTERRUPTED = ["EAGAIN", "EINTR", "EBUSY", "EIO"];
/** A network file system, or a mounted bucket, has lost its server. */
const DISCONNECTED = ["ESTALE", "ETIMEDOUT", "ENOTCONN", "ECONNABORTED", "EHOSTDOWN", "EHOSTUNREACH", "ENETUNREACH"];

export const STORAGE_UNAVAILABLE = { reason: "storage_unavailable", remedy: { action: "retry" } } as const;

/** Whether a failure of storage is known to be of a kind that passes by itself. */
export function isTransient(error: unknown): boolean {
  return (
    hasCode(error, "service_unavailable") ||
    isNoSpace(error) ||
    isErrno(error, ...EXHAUSTED, ...INTERRUPTED, ...DISCONNECTED)
  );
}

/** A passing error of the system becomes one that readers know to retry. Its file is named only in the cause. */
export function typedIfTransient(error: unknown): unknown {
  if (error instanceof GraphfeedError || !isTransient(error)) return error;
  return new GraphfeedError("service_unavailable", "the storage is unavailable just now", STORAGE_UNAVAILABLE, {
    cause: error,
  });
}
