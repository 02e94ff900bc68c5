/** Arrow IPC or Parquet to JSONL, with row n on line n. */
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
import type { Column } from "../../../feed/values/column.js";
import { typeText, type ValueType } from "../../../feed/values/value-type.js";
import { spellType } from "../../graph/schema/spell-type.js";
import { BadValue } from "../../graph/write/value-input.js";
import type { FileOptions } from "../file-options.js";
import type { Bound, TableTarget } from "../table-target.js";
import { fileFault } from "../unpacking.js";
import { type ColumnReader, columnReader } from "./column-reader.js";
import { fieldType } from "./field-type.js";
import { messagesOf, type Seekable } from "./messages.js";

const PIECE_CHARACTERS = 256 << 10;

interface ArrowColumn extends Bound {
  readonly type: ValueType;
  readonly read: ColumnReader;
}

export async function* arrowRecords(
  bytes: ByteStream,
  seekable: Seekable | undefined,
  target: TableTarget,
  options: FileOptions,
  warn: (text: string) => void,
): AsyncGenerator<Buffer> {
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
      else yield* table.records(message);
    }
    expect(table !== undefined, "it has no schema");
  } catch (error) {
    throw error instanceof Malformed ? fileFault(`the Arrow file is cut short or damaged: ${error.message}`) : error;
  }
  target.checkRowCount(table.rows, options, fileFault);
}

export async function* parquetRecords(
  bytes: ByteStream,
  target: TableTarget,
  options: FileOptions,
  warn: (text: string) => void,
): AsyncGenerator<Buffer> {
  try {
    yield* arrowRecords(new ByteStream(parquetAsArrow(bytes)), undefined, target, options, warn);
  } catch (error) {
    if (!(error instanceof ParquetFault)) throw error;
    throw fileFault(`the Parquet file is cut short, damaged or encrypted: ${error.message}`);
  }
}

class ArrowTable {
  rows = 0;
  private readonly fields: FlatTable[];
  /** Of the fields that are loaded, by place. */
  private readonly types: ReadonlyMap<number, ValueType>;
  private readonly write: (at: number) => string;
  /** By the field's place. */
  private batch: (Column | undefined)[] = [];
  /** By id. A part is decoded when a batch first needs it, since only its column says of which type it is. */
  private readonly dictionaries = new Map<number, { builder?: ColumnBuilder; parts: Message[] }>();

  constructor(schema: FlatTable, target: TableTarget, options: FileOptions, warn: (text: string) => void) {
    const { bigEndian, fields, names, types } = decoding("the schema", () => {
      const all = schema.tables(1);
      const texts = all.map((field) => field.text(FIELD.name));
      return { bigEndian: schema.int(0, 2) !== 0, fields: all, names: texts, types: all.map(fieldType) };
    });
    if (bigEndian) throw fileFault("the Arrow file is big-endian; write it again on a little-endian machine");
    const style = { ...options, decimal: options.decimal, pointByDefault: false };
    const headers = names.map((name, index) => (name.trim() === "" ? `(${index + 1})` : name));
    this.fields = fields;
    const columns = target.bind(headers, options, fileFault, warn).map((column): ArrowColumn => {
      const type = item(types, column.index);
      const read = typeof type === "string" ? undefined : columnReader(type, column.part.type, style);
      if (read !== undefined && typeof type !== "string") return { ...column, type, read };
      throw fileFault(
        `the column ${quote(column.header)} is ${typeof type === "string" ? type : typeText(type)}, and ` +
          `${target.type.name}.${column.part.name} is ${spellType(column.part)}; cast the column before you write it`,
      );
    });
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
      (_, column, cause) => target.cellError("row", this.rows, column, cause),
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

  *records({ header, body }: Message): Generator<Buffer> {
    this.batch = [];
    const { length } = decoding("a batch", () => {
      const reader = new BatchReader(header, body, this.dictionary, MAX_BATCH_BYTES);
      this.batch = reader.columns(this.fields, (index) => this.types.get(index));
      expect(
        this.batch.every((column) => column?.length === reader.length),
        "a column is not as long as its batch",
      );
      return reader;
    });
    let jsonl = "";
    for (let at = 0; at < length; at++) {
      this.rows++;
      jsonl += this.write(at);
      if (jsonl.length < PIECE_CHARACTERS && at < length - 1) continue;
      yield Buffer.from(jsonl);
      jsonl = "";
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
