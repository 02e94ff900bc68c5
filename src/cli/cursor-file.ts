/** A cursor file holds one cursor and a newline. The cursor carries its own format and checksum. */
import { access, constants, lstat, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { replaceFile } from "../../connectors/objects/durable-files.js";
import { isErrno } from "../../connectors/objects/errno.js";
import { takeLockFile } from "../../connectors/objects/file-lock.js";
import { cursorRejected, GraphfeedError, messageOf } from "../../feed/errors.js";
import { fileError, readUserText } from "../config/user-files.js";
import { note } from "./output.js";

/**
 * Runs the work as the file's only user. Two runs at once would hand over the same events, and the slower could apply
 * old images after the other's newer ones. The lock is a file of its own, since each write replaces the cursor's.
 */
export async function withCursorFile(path: string | undefined, work: () => Promise<void>): Promise<void> {
  if (path === undefined) return work();
  await requireWritable(path);
  const target = await realpath(path).catch(() => path);
  const release = await takeLockFile(join(dirname(target), `.${basename(target)}.lock`)).catch((error: unknown) => {
    note(`warning: ${messageOf(fileError("lock", path, error))}; run one job on it at a time`);
    return () => Promise.resolve();
  });
  if (release === undefined)
    throw new GraphfeedError("service_unavailable", `another run is using ${path}, so this one has done nothing`);
  await work().finally(release);
}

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
