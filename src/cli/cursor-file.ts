/** A cursor file holds one cursor and a newline. The cursor carries its own format and checksum. */
import { access, constants, lstat } from "node:fs/promises";
import { dirname } from "node:path";
import { replaceFile } from "../../connectors/objects/durable-files.js";
import { isErrno } from "../../connectors/objects/errno.js";
import { cursorRejected } from "../../feed/errors.js";
import { fileError, readUserText } from "../config/user-files.js";

/** Undefined only when there is no such file. */
export async function readCursorFile(path: string): Promise<string | undefined> {
  try {
    await lstat(path);
  } catch (error) {
    if (isErrno(error, "ENOENT")) return undefined;
    throw fileError("read the cursor file", path, error);
  }
  const cursor = (await readUserText(path, "the cursor file")).trim();
  if (!/^[\w-]{1,4096}$/.test(cursor)) {
    throw cursorRejected(
      `the cursor file ${path} is ${cursor === "" ? "empty" : "damaged"}. Restore it, or remove it and choose a --start`,
    );
  }
  return cursor;
}

/** Called before any output, so that a job does not find out after its work that it cannot record it. */
export async function requireWritable(path: string): Promise<void> {
  await access(dirname(path), constants.W_OK).catch((error: unknown) =>
    Promise.reject(fileError("write", path, error)),
  );
}

export async function writeCursorFile(path: string, cursor: string): Promise<void> {
  await replaceFile(path, [`${cursor}\n`]).catch((error: unknown) =>
    Promise.reject(fileError("write the cursor file", path, error)),
  );
}
