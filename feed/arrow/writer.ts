/**
 * Writes columns as an Arrow IPC file or stream, a batch at a time. flechette encodes only whole tables, so each batch
 * is encoded as a table of its own, and its messages are taken out of that.
 */
import * as arrow from "@uwdata/flechette";
import { item } from "../item.js";
import { columnOfValues } from "../values/column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../values/column.js";
import { concatenate } from "../values/concatenate.js";
import type { ArrowField } from "./field.js";
import { FlatTable } from "./flatbuffer.js";
import { Dictionary, DictionaryFull, FieldLayout } from "./layout.js";
import { FOOTER, MESSAGE } from "./reader.js";

const MAGIC = Buffer.from("ARROW1\0\0");
const END_OF_STREAM = Buffer.from("ffffffff00000000", "hex");
const BLOCK_BYTES = 24;
/** A null vector takes as much room as any other, so the size of a page does not bound a batch. */
const BATCH_SLOTS = 1 << 21;

/** A place between two batches, where a file can be ended. */
export interface FileMark {
  readonly length: number;
  readonly batches: number;
}

/** The bytes of one message, in pieces that share the columns' memory. */
interface EncodedMessage {
  readonly pieces: Uint8Array[];
  readonly headerBytes: number;
  readonly bodyBytes: number;
}

/** Where a file has a message. */
interface Placed extends Omit<EncodedMessage, "pieces"> {
  readonly position: number;
}

export class ArrowWriter {
  /** The most rows that one call of `batch` may get. */
  readonly batchRows: number;
  private readonly layouts: readonly FieldLayout[];
  private readonly dictionaries: readonly Dictionary[];
  private readonly schema: arrow.Schema;
  private readonly batches: Placed[] = [];
  /** A file may not replace a dictionary, so it gets each only at its end, with all the values. */
  private lastDictionaries: readonly EncodedMessage[] = [];
  private length = 0;

  constructor(
    private readonly format: "file" | "stream",
    private readonly fields: readonly ArrowField[],
    metadata: Readonly<Record<string, string>> = {},
  ) {
    this.layouts = fields.map((field) => new FieldLayout(field));
    this.dictionaries = this.layouts.flatMap((layout) => layout.dictionaries);
    this.schema = { fields: this.layouts.map(({ field }) => field), metadata: new Map(Object.entries(metadata)) };
    const slots = this.layouts.reduce((sum, layout) => sum + layout.slots, 0);
    this.batchRows = Math.min(Math.ceil(BATCH_SLOTS / slots), ...this.dictionaries.map(({ capacity }) => capacity));
  }

  get mark(): FileMark {
    return { length: this.length, batches: this.batches.length };
  }

  /** The next bytes, which for the first batch include the schema. It may throw `DictionaryFull`, and then writes nothing. */
  batch(columns: readonly Column[]): Uint8Array[] {
    try {
      return this.wholeBatch(columns);
    } catch (error) {
      // A stream has new dictionaries for each batch, so smaller batches may fit.
      if (this.format === "file") throw error;
      return halvesAfter(error, columns).flatMap((half) => this.batch(half));
    }
  }

  private wholeBatch(columns: readonly Column[]): Uint8Array[] {
    const isFile = this.format === "file";
    if (!isFile || this.batches.length === 0) for (const dictionary of this.dictionaries) dictionary.clear();
    const messages = messagesOf(
      this.encode(
        "stream",
        this.layouts.map((layout, index) => [layout.batch(item(columns, index))]),
      ),
    );
    const [schema, records] = [item(messages, 0), item(messages, messages.length - 1)];
    this.lastDictionaries = messages.slice(1, -1);
    const pieces = [
      ...(this.length > 0 ? [] : isFile ? [MAGIC, ...schema.pieces] : schema.pieces),
      ...(isFile ? [] : this.lastDictionaries.flatMap((message) => message.pieces)),
    ];
    const position = this.length + sizeOf(pieces);
    const { headerBytes, bodyBytes } = records;
    this.batches.push({ position, headerBytes, bodyBytes });
    this.length = position + headerBytes + bodyBytes;
    return pieces.concat(records.pieces);
  }

  /** A batch without rows. Some readers refuse a file or stream that has no batch at all. */
  emptyBatch(): Uint8Array[] {
    return this.batch(this.fields.map(({ type }) => columnOfValues(type, [])));
  }

  /** The last bytes, for output that was cut back to `mark`. */
  end(mark = this.mark): Uint8Array[] {
    if (this.format === "stream") return [END_OF_STREAM];
    let position = mark.length;
    const dictionaries = this.lastDictionaries.map(({ headerBytes, bodyBytes }): Placed => {
      position += headerBytes + bodyBytes;
      return { position: position - headerBytes - bodyBytes, headerBytes, bodyBytes };
    });
    const footer = this.footer(dictionaries, this.batches.slice(0, mark.batches));
    return [...this.lastDictionaries.flatMap(({ pieces }) => pieces), END_OF_STREAM, footer];
  }

  /** flechette makes the footer of a file with as many empty batches, and the real places are written over theirs. */
  private footer(dictionaries: readonly Placed[], batches: readonly Placed[]): Buffer {
    const empty = (type: arrow.DataType): arrow.Batch<unknown> =>
      new arrow.Batch({ type, length: 0, nullCount: 0, validity: NO_DATA, values: NO_DATA, offsets: NO_OFFSETS });
    const standIns = this.dictionaries.map(({ type }) =>
      Object.assign(empty(type), { dictionary: new arrow.Column([empty(arrow.nullType())], type.dictionary) }),
    );
    const columns = [empty(arrow.nullType()), ...standIns].map((batch) => batches.map(() => batch));
    const file = Buffer.concat(this.encode("file", columns));
    const footer = file.subarray(-10 - file.readInt32LE(file.length - 10));
    const root = FlatTable.root(footer);
    for (const [slot, places] of [
      [FOOTER.dictionaries, dictionaries],
      [FOOTER.batches, batches],
    ] as const) {
      root.structs(slot, BLOCK_BYTES).forEach((block, index) => {
        const { position, headerBytes, bodyBytes } = item(places, index);
        block.writeBigInt64LE(BigInt(position), 0);
        block.writeInt32LE(headerBytes, 8);
        block.writeBigInt64LE(BigInt(bodyBytes), 16);
      });
    }
    return footer;
  }

  private encode(format: "file" | "stream", columns: readonly arrow.Batch<unknown>[][]): Uint8Array[] {
    const pieces: Uint8Array[] = [];
    const sink = {
      write: (bytes: Uint8Array) => void pieces.push(bytes),
      pad: (count: number) => void pieces.push(new Uint8Array(count)),
      finish: () => null,
    };
    const table = new arrow.Table(
      this.schema,
      columns.map((batches) => new arrow.Column(batches)),
    );
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- flechette does not export its Sink class.
    arrow.tableToIPC(table, { format, sink });
    return pieces;
  }
}

/** A whole file of one batch. The fields must have no fixed sizes and no dictionaries, which would limit a batch. */
export function arrowFile(fields: readonly ArrowField[], columns: readonly Column[]): Buffer {
  const writer = new ArrowWriter("file", fields);
  return Buffer.concat([...writer.batch(columns), ...writer.end()]);
}

/** The two halves of a batch that has overfilled a dictionary. For a single row, or any other error, it throws the error. */
export function halvesAfter(error: unknown, columns: readonly Column[]): Column[][] {
  const { length } = item(columns, 0);
  if (!(error instanceof DictionaryFull) || length <= 1) throw error;
  const part = (start: number, end: number): Column[] =>
    columns.map((column) => concatenate(column.type, [{ column, start, end }]));
  return [part(0, length >> 1), part(length >> 1, length)];
}

export function sizeOf(pieces: readonly Uint8Array[]): number {
  return pieces.reduce((sum, { length }) => sum + length, 0);
}

/** Cuts a stream into its messages. Each begins with a piece of its own, and the last piece marks the stream's end. */
function messagesOf(pieces: readonly Uint8Array[]): EncodedMessage[] {
  const messages: EncodedMessage[] = [];
  for (let at = 0; at < pieces.length - 1;) {
    const start = at;
    const header = Buffer.from(item(pieces, at));
    const headerBytes = 8 + header.readInt32LE(4);
    const bodyBytes = FlatTable.root(header.subarray(8)).int(MESSAGE.bodyBytes, 8);
    for (let left = headerBytes + bodyBytes; left > 0;) left -= item(pieces, at++).length;
    messages.push({ pieces: pieces.slice(start, at), headerBytes, bodyBytes });
  }
  return messages;
}
