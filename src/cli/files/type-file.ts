/** One type's Arrow or Parquet file, while it is being written under a temporary name. */
import { type FileHandle, mkdir, open, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { temporaryBeside } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { tryLock } from "../../../connectors/objects/file-lock.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import type { FileMark } from "../../../feed/arrow/writer.js";
import type { ShownType } from "../../../feed/blocks.js";
import { changeFields, rowFields, typeMetadata } from "../../../feed/encode/arrow-columns.js";
import type { Column } from "../../../feed/values/column.js";
import { removeLeftovers } from "../leftovers.js";
import type { FileOutput } from "../options.js";
import { ArrowContent } from "./arrow-content.js";

export interface FileContent {
  /** The most rows that one call of `add` may get. */
  readonly batchRows: number;
  readonly hasBatches: boolean;
  add(columns: readonly Column[]): Promise<void>;
  /** The place where the file can be ended with all that it has now. */
  mark(): Promise<FileMark>;
  /** Leaves the file whole, with what it had at the mark. */
  writeTo(file: FileHandle, mark: FileMark): Promise<void>;
  close?(): Promise<void>;
}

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

export class TypeFile {
  static async create(
    { folder, format }: FileOutput,
    holds: "rows" | "changes",
    type: ShownType,
    more?: Record<string, string>,
  ): Promise<TypeFile> {
    const path = temporaryBeside(join(folder, fileStem(type)));
    const file = await open(path, "wx+").catch((error: unknown) =>
      Promise.reject(fileError("write to", folder, error)),
    );
    // The lock tells another job in this folder that the file is no leftover. Where there are no locks, none is removed.
    await tryLock(file).catch(() => false);
    const [fields, metadata] = [
      holds === "rows" ? rowFields(type) : changeFields(type),
      { ...typeMetadata(type), ...more },
    ];
    const content =
      format === "arrow"
        ? new ArrowContent(file, resolve(folder), fields, metadata)
        : new (await import("../../../connectors/parquet/parquet-spool.js")).ParquetSpool(fields, metadata, holds);
    return new TypeFile(path, file, content);
  }

  private constructor(
    readonly path: string,
    private readonly file: FileHandle,
    readonly content: FileContent,
  ) {}

  /** Ends the file at the mark, and syncs it. */
  finish(mark: FileMark): Promise<void> {
    return writingIn(resolve(dirname(this.path)), async () => {
      await this.content.writeTo(this.file, mark);
      await this.file.sync();
    });
  }

  /** Removes the temporary name. */
  async close(): Promise<void> {
    await Promise.all([this.file.close(), this.content.close?.()]);
    await rm(this.path, { force: true });
  }
}
