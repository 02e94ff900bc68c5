/**
 * `--format arrow` for changes: a file for each type, named `<number>.<kind>.<Type>.arrow`. A file has one schema, and its
 * schema steps come before its rows, so a type whose schema changes goes on under the next number. No file is ever
 * replaced, and none shows before it is whole.
 */
import { link } from "node:fs/promises";
import { join } from "node:path";
import { sync } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { DictionaryFull } from "../../../feed/arrow/layout.js";
import type { FileMark } from "../../../feed/arrow/writer.js";
import { shapeText, type ShownType, type TypedPage } from "../../../feed/blocks.js";
import { type BlockChanges, changeColumns, changeFields, stepMetadata } from "../../../feed/encode/arrow-columns.js";
import type { JobOutput } from "../jobs/cursor-keeper.js";
import { ArrowFile, fileStem, prepareFolder } from "./arrow-file.js";
import { FileNumbers } from "./file-numbers.js";

/** Tells the reader of the files that they are there. */
export type HandOver = (paths: readonly string[]) => Promise<void>;

interface Part {
  readonly type: ShownType;
  readonly file: ArrowFile;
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

  static async in(folder: string, handOver: HandOver, cursorFile?: string): Promise<ChangeFiles> {
    await prepareFolder(folder);
    return new ChangeFiles(folder, new FileNumbers(folder, cursorFile), handOver);
  }

  private constructor(
    private readonly folder: string,
    private readonly numbers: FileNumbers,
    private readonly handOver: HandOver,
  ) {}

  async write({ blocks, next_page_token }: TypedPage): Promise<void> {
    for (const block of blocks) {
      for (const { type, steps } of block.continues ? [] : block.schema)
        await this.nextPart(type, stepMetadata(block, steps));
      for (const { type, changes } of block.runs) {
        const last = this.lastParts.get(type.id);
        const part = last !== undefined && shapeText(last.type) === shapeText(type) ? last : await this.nextPart(type);
        part.pending.push({ block, changes });
      }
    }
    for (const part of [...this.lastParts.values()]) await this.flush(part);
    if (next_page_token === undefined) for (const part of this.parts) part.whole = await part.file.mark();
  }

  async settle(): Promise<void> {
    const { folder } = this;
    const whole = this.parts.flatMap(({ whole: mark, ...part }) => (mark === undefined ? [] : { ...part, mark }));
    if (whole.length === 0) return this.close();
    for (const { file, mark } of whole) await file.finish(mark);
    const first = await this.numbers.take(whole.reduce((most, { ordinal }) => Math.max(most, ordinal), 0) + 1);
    const paths: string[] = [];
    for (const { type, file, ordinal } of whole.sort((a, b) => a.ordinal - b.ordinal)) {
      const path = join(folder, `${String(first + ordinal).padStart(6, "0")}.${fileStem(type)}.arrow`);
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

  private async nextPart(type: ShownType, metadata?: Record<string, string>): Promise<Part> {
    const earlier = this.lastParts.get(type.id);
    if (earlier !== undefined) await this.flush(earlier);
    const stem = fileStem(type).toLowerCase();
    const before = this.parts.filter((part) => part.type.id === type.id || fileStem(part.type).toLowerCase() === stem);
    const ordinal = before.reduce((next, part) => Math.max(next, part.ordinal + 1), 0);
    const part = {
      type,
      ordinal,
      pending: [],
      file: await ArrowFile.create(this.folder, type, changeFields(type), metadata),
    };
    this.parts.push(part);
    this.lastParts.set(type.id, part);
    return part;
  }

  private async flush({ type, file: first, pending }: Part): Promise<void> {
    let file = first;
    for (const columns of changeColumns(type, pending.splice(0), file.writer.batchRows)) {
      await file.add(columns).catch(async (error: unknown) => {
        if (!(error instanceof DictionaryFull)) throw error;
        ({ file } = await this.nextPart(type));
        await file.add(columns);
      });
    }
  }
}
