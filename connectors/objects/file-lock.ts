/** Exclusive locks that end with their descriptor, so a killed process leaves nothing locked. */
import { fstatSync, statSync } from "node:fs";
import { constants, type FileHandle, open, unlink } from "node:fs/promises";

/** Opens the file, making it if need be. Undefined if another holds its lock. */
export async function openLocked(path: string): Promise<FileHandle | undefined> {
  const { default: locks } = await import("fs-native-extensions");
  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  let held = false;
  try {
    held = locks.tryLock(file.fd);
    return held ? file : undefined;
  } finally {
    if (!held) await file.close();
  }
}

/** A file that is there only to be locked. Answers how to release and remove it, or undefined if another holds it. */
export async function takeLockFile(path: string): Promise<(() => Promise<void>) | undefined> {
  for (;;) {
    const file = await openLocked(path);
    if (file === undefined) return undefined;
    // Its last holder may have removed it between the opening and the locking, and then it shuts nobody out.
    if (statSync(path, { bigint: true, throwIfNoEntry: false })?.ino === fstatSync(file.fd, { bigint: true }).ino)
      return async () => {
        await unlink(path).catch(() => undefined);
        await file.close();
      };
    await file.close();
  }
}
