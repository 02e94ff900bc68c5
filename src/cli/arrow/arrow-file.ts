/** An Arrow IPC file that is being written under a temporary name. */
import { type FileHandle, mkdir, open, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { temporaryBeside, writeAt } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { tryLock } from "../../../connectors/objects/file-lock.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import type { ArrowField } from "../../../feed/arrow/field.js";
import { ArrowWriter, type FileMark } from "../../../feed/arrow/writer.js";
import type { ShownType } from "../../../feed/blocks.js";
import { typeMetadata } from "../../../feed/encode/arrow-columns.js";
import type { Column } from "../../../feed/values/column.js";
import { isSharedZeros } from "../../../feed/values/concatenate.js";
import { removeLeftovers } from "../leftovers.js";

/** Zeros of this size are skipped over. The absent side of a change has as many as the other has values. */
const HOLE_BYTES = 16 << 10;

export async function prepareFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true }).catch((error: unknown) =>
    Promise.reject(fileError("write to", folder, error)),
  );
  await removeLeftovers(folder, (name) => /^(node|edge)\./.test(name));
}

/** A type's part of a file's name. Some file systems do not tell case, so compare two of them in lower case. */
export function fileStem({ kind, name }: ShownType): string {
  return `${kind}.${name.replace(/[^\p{L}\p{N}._-]/gu, "_").slice(0, 60)}`;
}

export class ArrowFile {
  static async create(
    folder: string,
    type: ShownType,
    fields: readonly ArrowField[],
    metadata?: Record<string, string>,
  ): Promise<ArrowFile> {
    const path = temporaryBeside(join(folder, fileStem(type)));
    const file = await open(path, "wx").catch((error: unknown) => Promise.reject(fileError("write to", folder, error)));
    // The lock tells another job in this folder that the file is no leftover. Where there are no locks, none is removed.
    await tryLock(file).catch(() => false);
    return new ArrowFile(path, file, new ArrowWriter("file", fields, { ...typeMetadata(type), ...metadata }));
  }

  private constructor(
    readonly path: string,
    private readonly file: FileHandle,
    readonly writer: ArrowWriter,
  ) {}

  async add(columns: readonly Column[]): Promise<void> {
    const { length } = this.writer.mark;
    await this.write(this.writer.batch(columns), length);
  }

  /** The place where the file can be ended with all that it has now. */
  async mark(): Promise<FileMark> {
    if (this.writer.mark.batches === 0) await this.write(this.writer.emptyBatch(), 0);
    return this.writer.mark;
  }

  /** Cuts the file back to the mark, ends it and syncs it. */
  async finish(mark: FileMark): Promise<void> {
    await this.file.truncate(mark.length);
    await this.write(this.writer.end(mark), mark.length);
    await this.inFolder(() => this.file.sync());
  }

  /** Removes the temporary name. */
  async close(): Promise<void> {
    await this.file.close();
    await rm(this.path, { force: true });
  }

  private async write(pieces: readonly Uint8Array[], start: number): Promise<void> {
    let [small, position]: [Uint8Array[], number] = [[], start];
    const put = async (bytes: Uint8Array): Promise<void> => {
      if (!isSharedZeros(bytes)) await this.inFolder(() => writeAt(this.file, bytes, position));
      position += bytes.length;
    };
    for (const piece of pieces) {
      if (piece.length < HOLE_BYTES) {
        small.push(piece);
        continue;
      }
      await put(Buffer.concat(small));
      await put(piece);
      small = [];
    }
    await put(Buffer.concat(small));
  }

  private inFolder<T>(write: () => Promise<T>): Promise<T> {
    return writingIn(resolve(dirname(this.path)), write);
  }
}
