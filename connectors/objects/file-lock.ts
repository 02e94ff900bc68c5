/** Exclusive locks that end when the last copy of their descriptor closes, so none is ever stale. */
import { fstatSync, statSync } from "node:fs";
import { constants, type FileHandle, open, unlink } from "node:fs/promises";
import { isErrno } from "./errno.js";

/** False if another holds the file's lock. */
export async function tryLock(file: FileHandle): Promise<boolean> {
  const { default: locks } = await import("fs-native-extensions");
  return locks.tryLock(file.fd);
}

/** Opens the file, making it if need be. Undefined if another holds its lock. */
export async function openLocked(path: string): Promise<FileHandle | undefined> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  let held = false;
  try {
    held = await tryLock(file);
    return held ? file : undefined;
  } finally {
    if (!held) await file.close();
  }
}

/** A file that is there only to be locked. A process that inherits `fd` holds the lock too. */
export class LockFile {
  private constructor(
    private readonly path: string,
    private readonly file: FileHandle,
  ) {}

  /** Undefined if another holds it. */
  static async take(path: string): Promise<LockFile | undefined> {
    for (;;) {
      await createForAnyUser(path);
      const file = await openLocked(path);
      if (file === undefined) return undefined;
      // Its last holder may have removed it between the opening and the locking, and then it shuts nobody out.
      if (statSync(path, { bigint: true, throwIfNoEntry: false })?.ino === fstatSync(file.fd, { bigint: true }).ino)
        return new LockFile(path, file);
      await file.close();
    }
  }

  get fd(): number {
    return this.file.fd;
  }

  /** Frees it, whoever has inherited it. */
  async remove(): Promise<void> {
    await unlink(this.path).catch(() => undefined);
    await this.file.close();
  }

  /** Leaves it to the processes that have inherited it, and removes it if none is left. */
  async leave(): Promise<void> {
    await this.file.close();
    await (await LockFile.take(this.path).catch(() => undefined))?.remove();
  }
}

/** Or the file of a killed run by root would shut out the user whose job it is. */
async function createForAnyUser(path: string): Promise<void> {
  try {
    const file = await open(path, "wx");
    await file.chmod(0o666).catch(() => undefined);
    await file.close();
  } catch (error) {
    if (!isErrno(error, "EEXIST")) throw error;
  }
}
