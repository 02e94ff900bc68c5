import { randomUUID } from "node:crypto";
import { closeSync, fsync, linkSync, openSync, unlinkSync, writeFileSync } from "node:fs";
import { access, constants, type FileHandle, link, open, readlink, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { isErrno, unlessAbsent } from "./errno.js";

const syncFile = promisify(fsync);

/** Syncs a file, or a folder's list of names. */
export async function sync(path: string): Promise<void> {
  await syncAndClose(openSync(path, "r"));
}

/** Only the sync waits for the disk. For the calls around it, a trip through the thread pool costs more than they do. */
async function syncAndClose(file: number, content?: Uint8Array): Promise<void> {
  try {
    if (content !== undefined) writeFileSync(file, content);
    await syncFile(file);
  } finally {
    closeSync(file);
  }
}

/** Makes a small file appear whole, unless the name is taken. Its folder is not synced. */
export async function createFile(path: string, content: Uint8Array): Promise<boolean> {
  const temporary = temporaryBeside(path);
  const file = openSync(temporary, "wx");
  try {
    await syncAndClose(file, content);
    linkSync(temporary, path);
    return true;
  } catch (error) {
    if (isErrno(error, "EEXIST")) return false;
    // A cleanup takes a temporary file that has stood for a grace period.
    if (isErrno(error, "ENOENT")) return await createFile(path, content);
    throw error;
  } finally {
    unlessAbsent(() => unlinkSync(temporary));
  }
}

/** Makes `path` another name of an existing file, without a moment in which it is absent. Nothing is synced. */
export async function replaceByLink(existing: string, path: string): Promise<void> {
  const temporary = temporaryBeside(path);
  await link(existing, temporary);
  try {
    await rename(temporary, path);
  } finally {
    // A rename between two names of one file leaves both.
    unlessAbsent(() => unlinkSync(temporary));
  }
}

/** Throws unless the path could be written, once any folders above it were made. */
export async function requireCreatable(path: string): Promise<void> {
  try {
    await access(path, constants.W_OK);
  } catch (error) {
    if (!isErrno(error, "ENOENT")) throw error;
    await requireCreatable(dirname(path));
  }
}

export function temporaryBeside(path: string): string {
  return join(dirname(path), `.${basename(path).slice(0, 64)}.${randomUUID()}.tmp`);
}

type Content = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

/** Where a write to the path lands. A link counts even if its target is yet to be made. */
export async function writtenPath(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    const next = isErrno(error, "ENOENT") ? await readlink(path).catch(() => undefined) : undefined;
    if (next === undefined) return path;
    // Not joined, which would turn "missing/../itself" into a circle that the system does not see.
    return writtenPath(isAbsolute(next) ? next : `${await realpath(dirname(path))}/${next}`);
  }
}

/** After any crash the file holds its old content or all of the new. A symbolic link is written through. */
export async function replaceFile(path: string, content: Content): Promise<void> {
  const target = await writtenPath(path);
  const temporary = temporaryBeside(target);
  const handle = await open(temporary, "wx");
  try {
    try {
      for await (const piece of content) await handle.writeFile(piece);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(temporary, target);
  } finally {
    await rm(temporary, { force: true });
  }
  await sync(dirname(target));
}

/** All of it, without moving the descriptor's own position. */
/** One call for all of the pieces, unless the system takes only some of them. */
export async function writeAllAt(file: FileHandle, pieces: readonly Uint8Array[], position: number): Promise<void> {
  if (pieces.length === 0) return;
  const { bytesWritten } = await file.writev(pieces, position);
  if (bytesWritten < pieces.reduce((sum, { length }) => sum + length, 0))
    await writeAt(file, Buffer.concat(pieces).subarray(bytesWritten), position + bytesWritten);
}

export async function writeAt(file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < bytes.length;)
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
}
