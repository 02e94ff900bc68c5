/** Files that a user names. A failure says which file, and what it was wanted for. */
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { fileError } from "../../connectors/objects/file-error.js";
import { checkedS3, isS3 } from "../../connectors/objects/s3-address.js";
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import { decodeText } from "../../feed/values/text-lines.js";
import { restated } from "../client/protocol.js";

export async function readUserText(path: string, what: string): Promise<string> {
  const bytes = await readFile(path).catch((error: unknown) => Promise.reject(fileError(`read ${what}`, path, error)));
  return inFile(path, () => decodeText(bytes));
}

/** Puts the file's name before the line of any error that has one. */
export async function inFile<T>(path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    const hasLine = error instanceof GraphfeedError && error.details.input_error !== undefined;
    throw hasLine ? restated(error, `${path}: ${error.message}`) : error;
  }
}

/** A folder, or an `s3://` address. */
export function placeAt(uri: string, what: string): string {
  if (isS3(uri)) return checkedS3(uri);
  return folderAt(uri, what, "a folder, or a file:// or s3:// address");
}

/** The folder that a path or a `file://` address names. */
export function folderAt(uri: string, what: string, forms = "a path or a file:// address"): string {
  const scheme = /^([a-z][a-z0-9+.-]*):\/\//i.exec(uri)?.[1]?.toLowerCase();
  if (uri === "") throw badRequest(`the path of ${what} is empty`);
  if (scheme === undefined) return uri;
  if (scheme !== "file") {
    const advice = scheme.startsWith("http") ? "; for a server use --server" : "";
    throw badRequest(`${what} is ${forms}, not ${scheme}://${advice}`);
  }
  try {
    return fileURLToPath(uri);
  } catch {
    throw badRequest("a file:// address has three slashes and then an absolute path, as in file:///srv/data");
  }
}
