import { hasCode } from "../../feed/errors.js";
import { isErrno } from "./errno.js";

const EXHAUSTED = ["EMFILE", "ENFILE", "ENOMEM", "ENOBUFS", "ENOSPC", "EDQUOT"];
const INTERRUPTED = ["EAGAIN", "EINTR", "EBUSY", "EIO"];
/** A network file system, or a mounted bucket, has lost its server. */
const DISCONNECTED = ["ESTALE", "ETIMEDOUT", "ENOTCONN", "ECONNABORTED", "EHOSTDOWN", "EHOSTUNREACH", "ENETUNREACH"];

/** Whether a failure of storage is known to be of a kind that passes by itself. */
export function isTransient(error: unknown): boolean {
  return hasCode(error, "service_unavailable") || isErrno(error, ...EXHAUSTED, ...INTERRUPTED, ...DISCONNECTED);
}
