/**
 * `--format arrow` or `parquet` for changes: a file for each type, named `<number>.<kind>.<Type>.<format>`. A file has one schema, and its
 * schema steps come before its rows, so a type whose schema changes goes on under the next number. No file is ever
 * replaced, and none shows before it is whole.
 */
import { link } from "node:fs/promises";
import { join } from "node:path";
import { sync } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { DictionaryFull } from "../../../feed/arrow/layout.js";
import { type FileMark, halvesAfter } from "../../../feed/arrow/writer.js";
import { shapeText, type ShownType, type TypedPage } from "../../../feed/blocks.js";
import {
  type BlockChanges,
  changeColumns,
  inOrderOfNames,
  stepMetadata,
  TYPE_STEPS,
} from "../../../feed/encode/arrow-columns.js";
import type { Column } from "../../../feed/values/column.js";
import type { JobOutput } from "../jobs/cursor-keeper.js";
import type { FileOutput } from "../options.js";
import { FileNumbers } from "./file-numbers.js";
import { fileStem, prepareFolder, TypeFile } from "./type-file.js";

/** Tells the reader of the files that they are there. */
export type HandOver = (paths: readonly string[]) => Promise<void>;

interface Part {
  readonly type: ShownType;
  readonly file: TypeFile;
  /** How far its number is above the first of this round. */
  readonly ordinal: number;
  readonly pending: BlockChanges[];
  /** Where it ended after the last page that ended with a whole commit. */
  whole?: FileMark;
}

export class ChangeFiles implements JobOutput {
  readonly eager = false;
  readonly salvages = true;
  private parts: Part[] = [];
  /** By type id. */
  private readonly lastParts = new Map<string, Part>();

  static async in(output: FileOutput, handOver: HandOver, cursorFile?: string): Promise<ChangeFiles> {
    await prepareFolder(output.folder);
    return new ChangeFiles(output, new FileNumbers(output.folder, cursorFile), handOver);
  }

  private constructor(
    private readonly output: FileOutput,
    private readonly numbers: FileNumbers,
    private readonly handOver: HandOver,
  ) {}

  async write({ blocks, next_page_token }: TypedPage): Promise<void> {
    for (const block of blocks) {
      for (const { type, steps } of block.continues ? [] : inOrderOfNames(block.schema))
        await this.nextPart(
          type,
          stepMetadata(block, steps),
          steps.some(({ kind }) => TYPE_STEPS.includes(kind)),
        );
      for (const { type, changes } of block.runs) {
        const last = this.lastParts.get(type.id);
        const part = last !== undefined && shapeText(last.type) === shapeText(type) ? last : await this.nextPart(type);
        part.pending.push({ block, changes });
      }
    }
    for (const part of [...this.lastParts.values()]) await this.flush(part);
    if (next_page_token === undefined) for (const part of this.parts) part.whole = await part.file.content.mark();
  }

  async settle(): Promise<void> {
    const { folder, format } = this.output;
    const whole = this.parts.flatMap(({ whole: mark, ...part }) => (mark === undefined ? [] : { ...part, mark }));
    if (whole.length === 0) return this.close();
    for (const { file, mark } of whole) await file.finish(mark);
    const first = await this.numbers.take(whole.reduce((most, { ordinal }) => Math.max(most, ordinal), 0) + 1);
    const paths: string[] = [];
    for (const { type, file, ordinal } of whole.sort((a, b) => a.ordinal - b.ordinal)) {
      const path = join(folder, `${String(first + ordinal).padStart(6, "0")}.${fileStem(type)}.${format}`);
      await link(file.path, path).catch((error: unknown) => Promise.reject(fileError("write", path, error)));
      paths.push(path);
    }
    await this.close();
    await sync(folder);
    await this.handOver(paths);
  }

  async close(): Promise<void> {
    this.lastParts.clear();
    for (const { file } of this.parts.splice(0)) await file.close();
  }

  /** A file that drops, renames or adds a type comes after all others, since any of them may have had that name. */
  private async nextPart(type: ShownType, metadata?: Record<string, string>, afterAll = false): Promise<Part> {
    const earlier = this.lastParts.get(type.id);
    if (earlier !== undefined) await this.flush(earlier);
    const stem = fileStem(type).toLowerCase();
    const before = this.parts.filter(
      (part) => afterAll || part.type.id === type.id || fileStem(part.type).toLowerCase() === stem,
    );
    const ordinal = before.reduce((next, part) => Math.max(next, part.ordinal + 1), 0);
    const part = {
      type,
      ordinal,
      pending: [],
      file: await TypeFile.create(this.output, "changes", type, metadata),
    };
    this.parts.push(part);
    this.lastParts.set(type.id, part);
    return part;
  }

  private async flush(part: Part): Promise<void> {
    const { type, file, pending } = part;
    let last = part;
    for (const columns of changeColumns(type, pending.splice(0), file.content.batchRows))
      last = await this.add(last, columns);
  }

  /** Where a dictionary is full, the rows go on in another file. It returns the part that has the last of them. */
  private async add(part: Part, columns: readonly Column[]): Promise<Part> {
    try {
      await part.file.content.add(columns);
      return part;
    } catch (error) {
      if (error instanceof DictionaryFull && part.file.content.hasBatches)
        return this.add(await this.nextPart(part.type), columns);
      let last = part;
      for (const half of halvesAfter(error, columns)) last = await this.add(last, half);
      return last;
    }
  }
}
