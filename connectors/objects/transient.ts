import { constants } from "node:os";
import { hasCode, messageOf } from "../../feed/errors.js";
import { isErrno } from "./errno.js";

const PASSING = ["EMFILE", "ENFILE", "EAGAIN", "EINTR", "EIO", "ENOMEM", "ENOSPC", "ESTALE", "ETIMEDOUT"] as const;

/** Whether a failure of storage may pass by itself. Lance gives the system's error only as a number in its message. */
export function isTransient(error: unknown): boolean {
  const number = Number(/\(os error (\d+)\)/.exec(messageOf(error))?.[1]);
  return (
    hasCode(error, "service_unavailable") ||
    isS3Trouble(messageOf(error)) ||
    isErrno(error, ...PASSING) ||
    PASSING.some((code) => constants.errno[code] === number)
  );
}

/** Lance has retried by then. Anything that S3 did not refuse outright is taken to pass. */
function isS3Trouble(message: string): boolean {
  return message.includes("Generic S3 error") && !/\b40[0134] [A-Z]/.test(message);
}
