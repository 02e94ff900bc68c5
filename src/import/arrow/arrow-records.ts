/** Arrow IPC or Parquet to batches of rows. In their JSONL, row n is on line n. */
import { ParquetFault } from "../../../connectors/parquet/conversion-thread.js";
import { parquetAsArrow } from "../../../connectors/parquet/read-parquet.js";
import type { FlatTable } from "../../../feed/arrow/flatbuffer.js";
import { BatchReader, type Dictionaries, FIELD } from "../../../feed/arrow/reader.js";
import { DICTIONARY, MAX_BATCH_BYTES, type Message, RECORDS, SCHEMA } from "../../../feed/arrow/stream-messages.js";
import { quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { decoding, expect, Malformed } from "../../../feed/malformed.js";
import { ByteStream } from "../../../feed/values/byte-stream.js";
import { ColumnBuilder } from "../../../feed/values/column-builder.js";
import { type Column, rangeBytes } from "../../../feed/values/column.js";
import { typeText, type ValueType } from "../../../feed/values/value-type.js";
import { spellType } from "../../graph/schema/spell-type.js";
import type { RowBatch, TypedRows } from "../../graph/write/row-batches.js";
import { BadValue } from "../../graph/write/value-input.js";
import type { FileOptions } from "../file-options.js";
import type { Bound, TableTarget } from "../table-target.js";
import { fileFault } from "../unpacking.js";
import { type ColumnReader, columnReader } from "./column-reader.js";
import { fieldType } from "./field-type.js";
import { messagesOf, type Seekable } from "./messages.js";
import { type ColumnConverter, columnConverter } from "./typed-column.js";

const PIECE_CHARACTERS = 256 << 10;
/** Any row that fits is within the limits on a line of JSONL. */
const SLICE_BYTES = 1 << 20;
const SLICE_ROWS = 16_384;
const OUTER_NAMES: Readonly<Record<string, string>> = { id: "@id", from: "@src", to: "@dst" };

interface ArrowColumn extends Bound {
  readonly type: ValueType;
  readonly read: ColumnReader;
  readonly convert: ColumnConverter;
}

export async function* arrowRecords(
  bytes: ByteStream,
  seekable: Seekable | undefined,
  target: TableTarget,
  options: FileOptions,
  warn: (text: string) => void,
): AsyncGenerator<RowBatch> {
  let table: ArrowTable | undefined;
  try {
    for await (const message of messagesOf(bytes, seekable)) {
      const { kind, header } = message;
      expect(
        table === undefined ? kind === SCHEMA : kind === DICTIONARY || kind === RECORDS,
        "a message is out of place",
      );
      if (table === undefined) table = new ArrowTable(header, target, options, warn);
      else if (kind === DICTIONARY) table.addDictionary(message);
      else yield table.batchOf(message);
    }
    expect(table !== undefined, "it has no schema");
  } catch (error) {
    throw inFileTerms(error);
  }
  target.checkRowCount(table.rows, options, fileFault);
}

export async function* parquetRecords(
  bytes: ByteStream,
  target: TableTarget,
  options: FileOptions,
  warn: (text: string) => void,
): AsyncGenerator<RowBatch> {
  try {
    yield* arrowRecords(new ByteStream(parquetAsArrow(bytes)), undefined, target, options, warn);
  } catch (error) {
    if (!(error instanceof ParquetFault)) throw error;
    throw fileFault(`the Parquet file is cut short, damaged or encrypted: ${error.message}`);
  }
}

function inFileTerms(error: unknown): unknown {
  return error instanceof Malformed ? fileFault(`the Arrow file is cut short or damaged: ${error.message}`) : error;
}

class ArrowTable {
  rows = 0;
  /** Those before the latest batch. */
  private rowsBefore = 0;
  private readonly fields: FlatTable[];
  /** Of the fields that are loaded, by place. */
  private readonly types: ReadonlyMap<number, ValueType>;
  private readonly columns: readonly ArrowColumn[];
  private readonly write: (at: number) => string;
  /** By the field's place. */
  private batch: Column[] = [];
  /** By id. A part is decoded when a batch first needs it, since only its column says of which type it is. */
  private readonly dictionaries = new Map<number, { builder?: ColumnBuilder; parts: Message[] }>();

  constructor(
    schema: FlatTable,
    private readonly target: TableTarget,
    options: FileOptions,
    warn: (text: string) => void,
  ) {
    const { bigEndian, fields, names, types } = decoding("the schema", () => {
      const all = schema.tables(1);
      const texts = all.map((field) => field.text(FIELD.name));
      return { bigEndian: schema.int(0, 2) !== 0, fields: all, names: texts, types: all.map(fieldType) };
    });
    if (bigEndian) throw fileFault("the Arrow file is big-endian; write it again on a little-endian machine");
    const style = { ...options, decimal: options.decimal, pointByDefault: false };
    const headers = names.map((name, index) => (name.trim() === "" ? `(${index + 1})` : name));
    const hasNullWords = Array.isArray(options.null);
    this.fields = fields;
    const columns = target.bind(headers, options, fileFault, warn).map((column): ArrowColumn => {
      const type = item(types, column.index);
      const read = typeof type === "string" ? undefined : columnReader(type, column.part.type, style);
      if (read !== undefined && typeof type !== "string")
        return { ...column, type, read, convert: columnConverter(column.part.type, read, hasNullWords) };
      throw fileFault(
        `the column ${quote(column.header)} is ${typeof type === "string" ? type : typeText(type)}, and ` +
          `${target.type.name}.${column.part.name} is ${spellType(column.part)}; cast the column before you write it`,
      );
    });
    this.columns = columns;
    this.types = new Map(columns.map(({ index, type }) => [index, type]));
    this.write = target.recordWriter(
      columns,
      ({ read, index, part }, at: number) => {
        const column = this.batch[index];
        expect(column !== undefined, "a column is missing");
        const json = read(column, at);
        // A load would give a record with a null id a new one.
        if (json === "null" && !part.nullable) throw new BadValue("this is required, and cannot be null");
        return json;
      },
      (at, column, cause) => target.cellError("row", this.rowsBefore + at + 1, column, cause),
    );
  }

  addDictionary({ kind, header, body }: Message): void {
    decoding("a dictionary", () => {
      const [id, batch, isDelta] = [header.int(0, 8), header.table(1), header.int(2, 1) !== 0];
      expect(batch !== undefined, "a dictionary has no values");
      const dictionary = (isDelta ? this.dictionaries.get(id) : undefined) ?? { parts: [] };
      dictionary.parts.push({ kind, header: batch, body });
      this.dictionaries.set(id, dictionary);
    });
  }

  batchOf({ header, body }: Message): RowBatch {
    this.batch = [];
    const { length } = decoding("a batch", () => {
      const reader = new BatchReader(header, body, this.dictionary, MAX_BATCH_BYTES);
      this.batch = reader.columns(this.fields, (index) => this.types.get(index));
      expect(
        this.batch.every((column) => column.length === reader.length),
        "a column is not as long as its batch",
      );
      return reader;
    });
    this.rowsBefore = this.rows;
    this.rows += length;
    return {
      type: this.target.type,
      length,
      typed: () => this.typed(length),
      jsonl: (first) => this.jsonl(first, length),
    };
  }

  private *typed(length: number): Generator<TypedRows> {
    const bytesIn = (start: number, end: number): number =>
      this.columns.reduce((sum, { index }) => sum + rangeBytes(item(this.batch, index), start, end), 0);
    for (let start = 0, rows: number; start < length; start += rows) {
      for (rows = Math.min(SLICE_ROWS, length - start); bytesIn(start, start + rows) > SLICE_BYTES; rows >>= 1)
        if (rows === 1) return;
      const columns = new Map<string, Column>();
      for (const { index, part, convert } of this.columns) {
        const column = convert(item(this.batch, index), start, start + rows);
        if (column === undefined || (!part.nullable && column.valid?.includes(0) === true)) return;
        columns.set(OUTER_NAMES[part.outerKey ?? ""] ?? part.name, column);
      }
      yield { length: rows, columns };
    }
  }

  /** The pieces end at the same rows whichever is the first, so that the same fault of several is found first. */
  private *jsonl(first: number, length: number): Generator<Buffer> {
    let [jsonl, characters] = ["", 0];
    try {
      for (let at = 0; at < length; at++) {
        const line = this.write(at);
        if (at >= first) jsonl += line;
        characters += line.length;
        if (characters < PIECE_CHARACTERS && at < length - 1) continue;
        if (jsonl !== "") yield Buffer.from(jsonl);
        [jsonl, characters] = ["", 0];
      }
    } catch (error) {
      throw inFileTerms(error);
    }
  }

  private readonly dictionary: Dictionaries = (id, field, type) => {
    const dictionary = this.dictionaries.get(id) ?? { parts: [] };
    const builder = (dictionary.builder ??= new ColumnBuilder(type));
    for (const { header, body } of dictionary.parts.splice(0)) {
      const values = new BatchReader(header, body, this.dictionary, MAX_BATCH_BYTES).values(field, type);
      builder.copyRange(values, 0, values.length);
    }
    return builder.finish();
  };
}
