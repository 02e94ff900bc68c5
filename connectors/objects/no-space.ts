/** A full disk, or a quota that is used up. It passes once someone makes room, so the error says where. */
import { constants } from "node:os";
import { GraphfeedError } from "../../feed/errors.js";
import { isErrno } from "./errno.js";

const REASON = "no_space";

export function isNoSpace(error: unknown): boolean {
  if (error instanceof GraphfeedError) return error.details.reason === REASON;
  return isErrno(error, "ENOSPC") || isOverQuota(error);
}

/** Node 20 has no name for this error, only its number. */
function isOverQuota(error: unknown): boolean {
  return (
    isErrno(error, "EDQUOT") || (error instanceof Error && "errno" in error && error.errno === -constants.errno.EDQUOT)
  );
}

class NoSpace extends GraphfeedError {
  constructor(folder: string, cause: unknown) {
    const limit = isOverQuota(cause) ? "the disk quota is used up" : "there is no space left";
    super(
      "service_unavailable",
      `${limit} in ${folder}; make room there, and try again`,
      { reason: REASON, remedy: { action: "retry" } },
      { cause },
    );
  }
}

/** Any other error is returned as it is, and so is one that names its folder already. */
export function asNoSpace<T>(error: T, folder: string): T | GraphfeedError {
  return isNoSpace(error) && !(error instanceof NoSpace) ? new NoSpace(folder, error) : error;
}

export async function writingIn<T>(folder: string, write: () => Promise<T>): Promise<T> {
  try {
    return await write();
  } catch (error) {
    throw asNoSpace(error, folder);
  }
}
