import { constants } from "node:os";
import { messageOf } from "../../feed/errors.js";
import { isErrno } from "./durable-files.js";

const PASSING = ["EMFILE", "ENFILE", "EAGAIN", "EINTR", "EIO", "ENOMEM", "ENOSPC", "ESTALE", "ETIMEDOUT"] as const;

/** Whether a failure of storage may pass by itself. Lance gives the system's error only as a number in its message. */
export function isTransient(error: unknown): boolean {
  const number = Number(/\(os error (\d+)\)/.exec(messageOf(error))?.[1]);
  return isErrno(error, ...PASSING) || PASSING.some((code) => constants.errno[code] === number);
}
