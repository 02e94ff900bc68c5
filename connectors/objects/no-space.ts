/** A full disk, or a quota that is used up. It passes once someone makes room, so the error says where. */
import { GraphfeedError } from "../../feed/errors.js";
import { isErrno } from "./errno.js";

const REASON = "no_space";

export function isNoSpace(error: unknown): boolean {
  return isErrno(error, "ENOSPC", "EDQUOT") || (error instanceof GraphfeedError && error.details.reason === REASON);
}

class NoSpace extends GraphfeedError {
  constructor(folder: string, cause: unknown) {
    const limit = isErrno(cause, "EDQUOT") ? "the disk quota is used up" : "there is no space left";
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
