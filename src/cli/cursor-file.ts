/** A cursor file holds one cursor and a newline. The cursor carries its own format and checksum. */
import { access, constants, lstat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { replaceFile, writtenPath } from "../../connectors/objects/durable-files.js";
import { isErrno } from "../../connectors/objects/errno.js";
import { fileError } from "../../connectors/objects/file-error.js";
import { LockFile } from "../../connectors/objects/file-lock.js";
import { isNoSpace } from "../../connectors/objects/no-space.js";
import { cursorRejected, GraphfeedError, messageOf } from "../../feed/errors.js";
import { readUserText } from "../config/user-files.js";
import { removeLeftoversOf } from "./leftovers.js";
import { note } from "./output.js";

/**
 * Runs the work as the file's only user. Two runs at once would hand over the same events, and the slower could apply
 * old images after the other's newer ones. The work gets the lock's descriptor, for the commands that it starts.
 */
export async function withCursorFile(path: string | undefined, work: (lock?: number) => Promise<void>): Promise<void> {
  if (path === undefined) return work();
  await requireWritable(path);
  const lock = await lockOf(path);
  try {
    if (lock !== undefined) await removeLeftoversOf(path);
    await work(lock?.fd);
  } catch (error) {
    await lock?.leave();
    throw error;
  }
  await lock?.remove();
}

/** A file of its own, since each write replaces the cursor's. Undefined where nothing can be locked. */
async function lockOf(path: string): Promise<LockFile | undefined> {
  const target = await writtenPath(path);
  const lockPath = join(dirname(target), `.${basename(target)}.lock`);
  try {
    const lock = await LockFile.take(lockPath);
    if (lock !== undefined) return lock;
  } catch (error) {
    // With EACCES the file is another user's, who may be running. Without room, the cursor could not be stored either.
    if (isErrno(error, "EACCES") || isNoSpace(error)) throw fileError("lock", lockPath, error);
    note(`warning: ${messageOf(fileError("lock", path, error))}; run one job on it at a time`);
    return undefined;
  }
  throw new GraphfeedError(
    "service_unavailable",
    `another run is using ${path}, or a process that its --exec started still holds ${lockPath}; this run has done nothing`,
    { reason: "cursor_file_locked" },
  );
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
      { remedy: { action: "baseline" } },
    );
  }
  return cursor;
}

/** Called before any output, so that a job does not find out after its work that it cannot record it. */
export async function requireWritable(path: string): Promise<void> {
  await access(dirname(await writtenPath(path)), constants.W_OK).catch((error: unknown) =>
    Promise.reject(fileError("write", path, error)),
  );
}

export async function writeCursorFile(path: string, cursor: string): Promise<void> {
  await replaceFile(path, [`${cursor}\n`]).catch((error: unknown) =>
    Promise.reject(fileError("write the cursor file", path, error)),
  );
}
