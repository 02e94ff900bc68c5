import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Spill } from "../../feed/changes/sorted-rows.js";
import { writeAt } from "./durable-files.js";
import { writingIn } from "./no-space.js";

/** A spill in one file of the temporary folder. */
export class TempSpill implements Spill {
  private file: Promise<FileHandle> | undefined;
  size = 0;

  async put(bytes: Buffer): Promise<() => Promise<Buffer>> {
    const { length } = bytes;
    const start = this.size;
    this.size += length;
    const file = await (this.file ??= openNameless());
    await writingIn(tmpdir(), () => writeAt(file, bytes, start));
    return readerOf(file, start, length);
  }

  /** Any part of what has been put. */
  async read(start: number, length: number): Promise<Buffer> {
    return readerOf(await (this.file ??= openNameless()), start, length)();
  }

  /** It never fails: nothing in the file is needed any more. */
  async close(): Promise<void> {
    await this.file?.then((file) => file.close()).catch(() => undefined);
  }
}

/** A function of its own, so that the closure cannot keep the written bytes alive. */
function readerOf(file: FileHandle, start: number, length: number): () => Promise<Buffer> {
  return async () => {
    const bytes = Buffer.allocUnsafeSlow(length);
    const { bytesRead } = await file.read(bytes, 0, length, start);
    if (bytesRead !== length) throw new Error(`the temporary file gave ${bytesRead} of ${length} bytes`);
    return bytes;
  };
}

/** A file of the temporary folder. It has no name, so even a killed process leaves nothing behind. */
export async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `graphfeed-${randomUUID()}`);
  const file = await writingIn(tmpdir(), () => open(path, "wx+", 0o600));
  await unlink(path);
  return file;
}
