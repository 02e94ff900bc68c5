/**
 * Writes columns as an Arrow IPC file or stream, a batch at a time. flechette encodes only whole tables, so each batch
 * is encoded as a table of its own, and its messages are taken out of that.
 */
import * as arrow from "@uwdata/flechette";
import { item } from "../item.js";
import { freshBytes, joinBytes } from "../values/arena.js";
import { columnOfValues } from "../values/column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../values/column.js";
import { concatenate } from "../values/concatenate.js";
import { BatchHeader, type EncodedMessage } from "./batch-header.js";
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

/** Where a file has a message. */
interface Placed extends Omit<EncodedMessage, "pieces"> {
  readonly position: number;
}

/** What follows from the fields alone. */
interface Shape {
  readonly layouts: readonly FieldLayout[];
  readonly dictionaries: readonly Dictionary[];
  readonly batchRows: number;
  /** Once flechette has made one, and only without dictionaries. */
  header?: BatchHeader | undefined;
  lastSchema?: { readonly metadata: string; readonly pieces: Uint8Array[] };
}

/** Writers that are given the same list of fields share its shape, unless that has dictionaries, which each one fills. */
const sharedShapes = new WeakMap<readonly ArrowField[], Shape>();

function shapeOf(fields: readonly ArrowField[]): Shape {
  const shared = sharedShapes.get(fields);
  if (shared !== undefined) return shared;
  const layouts = fields.map((field) => new FieldLayout(field));
  const dictionaries = layouts.flatMap((layout) => layout.dictionaries);
  const slots = layouts.reduce((sum, layout) => sum + layout.slots, 0);
  const batchRows = Math.min(Math.ceil(BATCH_SLOTS / slots), ...dictionaries.map(({ capacity }) => capacity));
  const shape = { layouts, dictionaries, batchRows };
  if (dictionaries.length === 0) sharedShapes.set(fields, shape);
  return shape;
}

export class ArrowWriter {
  /** The most rows that one call of `batch` may get. */
  readonly batchRows: number;
  private readonly shape: Shape;
  private readonly batches: Placed[] = [];
  /** A file may not replace a dictionary, so it gets each only at its end, with all the values. */
  private lastDictionaries: readonly EncodedMessage[] = [];
  private length = 0;

  constructor(
    private readonly format: "file" | "stream",
    private readonly fields: readonly ArrowField[],
    private readonly metadata: Readonly<Record<string, string>> = {},
  ) {
    this.shape = shapeOf(fields);
    this.batchRows = this.shape.batchRows;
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
    const { shape } = this;
    const isFile = this.format === "file";
    if (!isFile || this.batches.length === 0) for (const dictionary of shape.dictionaries) dictionary.clear();
    const batches = shape.layouts.map((layout, index) => layout.batch(item(columns, index)));
    const pieces: Uint8Array[] = isFile && this.length === 0 ? [MAGIC] : [];
    let records = shape.header?.message(batches);
    if (records === undefined) {
      const table = batches.map((batch) => [batch]);
      const messages = messagesOf(this.encode("stream", table));
      records = item(messages, messages.length - 1);
      this.lastDictionaries = messages.slice(1, -1);
      if (shape.dictionaries.length === 0) shape.header ??= BatchHeader.of(records);
      if (this.length === 0) pieces.push(...item(messages, 0).pieces);
      if (!isFile) pieces.push(...this.lastDictionaries.flatMap((message) => message.pieces));
    } else if (this.length === 0) pieces.push(...this.schemaMessage());
    const position = this.length + sizeOf(pieces);
    const { headerBytes, bodyBytes } = records;
    this.batches.push({ position, headerBytes, bodyBytes });
    this.length = position + headerBytes + bodyBytes;
    return pieces.concat(records.pieces);
  }

  /** For fields without dictionaries, which flechette numbers only in a table that has a batch. */
  private schemaMessage(): Uint8Array[] {
    const { shape } = this;
    const metadata = JSON.stringify(this.metadata);
    if (shape.lastSchema?.metadata !== metadata)
      shape.lastSchema = { metadata, pieces: item(messagesOf(this.encode("stream", [])), 0).pieces };
    return shape.lastSchema.pieces;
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
    const standIns = this.shape.dictionaries.map(({ type }) =>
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
      { fields: this.shape.layouts.map(({ field }) => field), metadata: new Map(Object.entries(this.metadata)) },
      columns.map((batches) => new arrow.Column(batches)),
    );
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- flechette does not export its Sink class.
    arrow.tableToIPC(table, { format, sink });
    return pieces;
  }
}

/** A whole file of one batch. The fields must have no fixed sizes and no dictionaries, which would limit a batch. */
export function arrowFile(fields: readonly ArrowField[], columns: readonly Column[], allocate = freshBytes): Buffer {
  const writer = new ArrowWriter("file", fields);
  return joinBytes([...writer.batch(columns), ...writer.end()], allocate);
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
