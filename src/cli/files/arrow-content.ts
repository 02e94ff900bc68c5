/** The content of an Arrow IPC file, which is written as it comes. */
import type { FileHandle } from "node:fs/promises";
import { writeAllAt } from "../../../connectors/objects/durable-files.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import type { ArrowField } from "../../../feed/arrow/field.js";
import { ArrowWriter, type FileMark, sizeOf } from "../../../feed/arrow/writer.js";
import type { Column } from "../../../feed/values/column.js";
import { isSharedZeros } from "../../../feed/values/concatenate.js";

/** Zeros of this size are skipped over. The absent side of a change has as many as the other has values. */
const HOLE_BYTES = 16 << 10;

export class ArrowContent {
  readonly batchRows: number;
  private readonly writer: ArrowWriter;

  constructor(
    private readonly file: FileHandle,
    private readonly folder: string,
    fields: readonly ArrowField[],
    metadata: Record<string, string>,
  ) {
    this.writer = new ArrowWriter("file", fields, metadata);
    this.batchRows = this.writer.batchRows;
  }

  get hasBatches(): boolean {
    return this.writer.mark.batches > 0;
  }

  async add(columns: readonly Column[]): Promise<void> {
    const { length } = this.writer.mark;
    await this.write(this.writer.batch(columns), length);
  }

  async mark(): Promise<FileMark> {
    if (!this.hasBatches) await this.write(this.writer.emptyBatch(), 0);
    return this.writer.mark;
  }

  async writeTo(file: FileHandle, mark: FileMark): Promise<void> {
    await file.truncate(mark.length);
    await this.write(this.writer.end(mark), mark.length);
  }

  private async write(pieces: readonly Uint8Array[], start: number): Promise<void> {
    let [run, position]: [Uint8Array[], number] = [[], start];
    const put = async (): Promise<void> => {
      await writingIn(this.folder, () => writeAllAt(this.file, run, position));
      [run, position] = [[], position + sizeOf(run)];
    };
    for (const piece of pieces) {
      if (piece.length >= HOLE_BYTES && isSharedZeros(piece)) {
        await put();
        position += piece.length;
      } else if (piece.length > 0) run.push(piece);
    }
    await put();
  }
}
