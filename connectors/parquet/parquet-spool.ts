/** The rows of one Parquet file. They wait as Arrow in a temporary file, since a Parquet file cannot be cut back to a commit's end. */
import type { FileHandle } from "node:fs/promises";
import type { ArrowField } from "../../feed/arrow/field.js";
import { ArrowWriter, type FileMark } from "../../feed/arrow/writer.js";
import { GraphfeedError } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { TempSpill } from "../objects/temp-spill.js";
import { convert, ParquetFault } from "./conversion-thread.js";
import { type ParquetField, parquetField } from "./parquet-types.js";

export class ParquetSpool {
  /** The most rows that one call of `add` should get. */
  readonly batchRows: number;
  private readonly fields: readonly ParquetField[];
  private readonly spill = new TempSpill();
  private readonly batches: { readonly bytes: number; readonly rows: number }[] = [];

  constructor(
    private readonly given: readonly ArrowField[],
    private readonly metadata: Readonly<Record<string, string>>,
    holds: "rows" | "changes",
  ) {
    this.fields = given.map((field) => parquetField(field, holds === "rows"));
    this.batchRows = this.newWriter().batchRows;
  }

  /** Before compression. */
  get bytes(): number {
    return this.spill.size;
  }

  get hasBatches(): boolean {
    return this.batches.length > 0;
  }

  async add(columns: readonly Column[]): Promise<void> {
    const writer = this.newWriter();
    const pieces = writer.batch(this.fields.map((field, index) => field.convert(item(columns, index))));
    const stream = Buffer.concat([...pieces, ...writer.end()]);
    await this.spill.put(stream);
    this.batches.push({ bytes: stream.length, rows: item(columns, 0).length });
  }

  /** The place where the file can be ended with all that it has now. */
  async mark(): Promise<FileMark> {
    if (!this.hasBatches) await this.add(this.given.map(({ type }) => columnOfValues(type, [])));
    return { length: this.bytes, batches: this.batches.length };
  }

  /** The file must be empty, and open for reading too. */
  async writeTo(file: FileHandle, mark: FileMark): Promise<void> {
    const batches = this.batches.slice(0, mark.batches);
    const [input, sizes] = [await this.spill.descriptor(), batches.map(({ bytes }) => bytes)];
    const written = await convert({ to: "parquet", input, sizes, output: file.fd }).catch((error: unknown) => {
      if (!(error instanceof ParquetFault)) throw error;
      throw new GraphfeedError("conflict", `the rows cannot be written as Parquet: ${error.message}`);
    });
    // After a failure of its input the library still ends the file, which is then valid but short.
    if (written !== batches.reduce((sum, { rows }) => sum + rows, 0))
      throw new GraphfeedError("internal", "a Parquet file came out with too few rows, and was discarded");
  }

  close(): Promise<void> {
    return this.spill.close();
  }

  private newWriter(): ArrowWriter {
    const fields = this.fields.map(({ field }) => field);
    return new ArrowWriter("stream", fields, this.metadata);
  }
}
