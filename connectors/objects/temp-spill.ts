import { randomUUID } from "node:crypto";
import { readSync, writeSync } from "node:fs";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ReadBack, Spill } from "../../feed/changes/sorted-rows.js";
import { writeAt } from "./durable-files.js";
import { asNoSpace, writingIn } from "./no-space.js";

/** Calls that block. For a row in the page cache, handing the call to a thread would cost several times the call itself. */
export interface BlockingFile {
  append(bytes: Buffer): void;
  readInto(target: Buffer, at: number, length: number, position: number): void;
}

/** A spill in one file of the temporary folder. */
export class TempSpill implements Spill {
  private file: Promise<FileHandle> | undefined;
  size = 0;

  async put(bytes: Buffer): Promise<ReadBack> {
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

  /** For another thread. */
  async descriptor(): Promise<number> {
    return (await (this.file ??= openNameless())).fd;
  }

  async opened(): Promise<BlockingFile> {
    const file = await (this.file ??= openNameless());
    return {
      append: (bytes) => {
        try {
          for (let at = 0; at < bytes.length;) at += writeSync(file.fd, bytes, at, bytes.length - at, this.size + at);
        } catch (error) {
          throw asNoSpace(error, tmpdir());
        }
        this.size += bytes.length;
      },
      readInto: (target, at, length, position) => requireAll(readSync(file.fd, target, at, length, position), length),
    };
  }

  /** It never fails: nothing in the file is needed any more. */
  async close(): Promise<void> {
    await this.file?.then((file) => file.close()).catch(() => undefined);
  }
}

/** A function of its own, so that the closure cannot keep the written bytes alive. */
function readerOf(file: FileHandle, start: number, length: number): ReadBack {
  return async (allocate) => {
    const bytes = allocate?.(length) ?? Buffer.allocUnsafeSlow(length);
    const { bytesRead } = await file.read(bytes, 0, length, start);
    requireAll(bytesRead, length);
    return bytes;
  };
}

function requireAll(read: number, length: number): void {
  if (read !== length) throw new Error(`the temporary file gave ${read} of ${length} bytes`);
}

/** A file of the temporary folder. It has no name, so even a killed process leaves nothing behind. */
export async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `graphfeed-${randomUUID()}`);
  const file = await writingIn(tmpdir(), () => open(path, "wx+", 0o600));
  await unlink(path);
  return file;
}
