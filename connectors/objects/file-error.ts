import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import { asNoSpace, isNoSpace } from "./no-space.js";
import { isTransient, STORAGE_UNAVAILABLE } from "./transient.js";

/** A system error in words that name the file and what was being done with it. */
export function fileError(action: string, path: string, error: unknown): Error {
  if (error instanceof Error && isNoSpace(error)) return asNoSpace(error, folderOf(path));
  const problem =
    error instanceof Error && "errno" in error ? getSystemErrorMap().get(Number(error.errno))?.[1] : undefined;
  if (problem === undefined) return error instanceof Error ? error : new Error(String(error));
  const message = `cannot ${action} ${path}: ${problem}`;
  return isTransient(error)
    ? new GraphfeedError("service_unavailable", message, STORAGE_UNAVAILABLE)
    : badRequest(message);
}

function folderOf(path: string): string {
  return resolve(statSync(path, { throwIfNoEntry: false })?.isDirectory() === true ? path : dirname(path));
}
