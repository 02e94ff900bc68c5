/**
 * The header of a record batch. For one schema, all headers are the same but for their numbers, so flechette makes the
 * first, and later ones are copies with other numbers written in. Making one costs more than the rest of a small batch.
 */
import * as arrow from "@uwdata/flechette";
import { item } from "../item.js";
import { FlatTable } from "./flatbuffer.js";
import { BATCH, MESSAGE } from "./reader.js";

/** The bytes of one message, in pieces that share the columns' memory. */
export interface EncodedMessage {
  readonly pieces: Uint8Array[];
  readonly headerBytes: number;
  readonly bodyBytes: number;
}

/** flechette's `Batch`, whose own type does not say that a column has only some of these parts. */
interface Batch extends Pick<arrow.Batch<unknown>, "type" | "length" | "nullCount"> {
  readonly validity?: ArrayBufferView;
  readonly offsets?: ArrayBufferView;
  readonly values?: ArrayBufferView;
  readonly children?: readonly Batch[];
}

/** A message begins with a marker and its header's length. */
const PREFIX_BYTES = 8;
const PADDING = Array.from({ length: 8 }, (_, count) => new Uint8Array(count));

export class BatchHeader {
  /** Undefined for a batch without rows or without a body, since FlatBuffers leaves no room for a number that is 0. */
  static of({ pieces, headerBytes }: EncodedMessage): BatchHeader | undefined {
    const bytes = Buffer.concat(pieces, headerBytes);
    const message = FlatTable.root(bytes.subarray(PREFIX_BYTES));
    const batch = message.table(MESSAGE.header);
    const [rows, body] = [batch?.locate(BATCH.length), message.locate(MESSAGE.bodyBytes)];
    const [node, buffer] = [BATCH.nodes, BATCH.buffers].map((slot) => batch?.elements(slot, 16)[0]);
    if (rows === undefined || body === undefined || node === undefined || buffer === undefined) return undefined;
    return new BatchHeader(bytes, { rows, body, node, buffer });
  }

  private constructor(
    private readonly bytes: Buffer,
    private readonly places: Readonly<Record<"rows" | "body" | "node" | "buffer", number>>,
  ) {}

  /** The message that flechette would make of these columns, which have no dictionaries. Undefined in the cases of `of`. */
  message(columns: readonly Batch[]): EncodedMessage | undefined {
    const header = Buffer.from(this.bytes);
    const view = new DataView(header.buffer, header.byteOffset + PREFIX_BYTES);
    const pieces: Uint8Array[] = [header];
    let { node, buffer } = this.places;
    let bodyBytes = 0;
    const addBuffer = (contents: ArrayBufferView): void => {
      const size = contents.byteLength;
      writeInt64(view, buffer, bodyBytes);
      writeInt64(view, buffer + 8, size);
      buffer += 16;
      if (size === 0) return;
      pieces.push(
        contents instanceof Uint8Array ? contents : new Uint8Array(contents.buffer, contents.byteOffset, size),
      );
      const spare = -size & 7;
      if (spare > 0) pieces.push(item(PADDING, spare));
      bodyBytes += size + spare;
    };
    const addColumn = ({ type, length, nullCount, validity, offsets, values, children }: Batch): void => {
      writeInt64(view, node, length);
      writeInt64(view, node + 8, nullCount);
      node += 16;
      if (type.typeId === arrow.Type.Null) return;
      if (validity) addBuffer(validity);
      if (offsets) addBuffer(offsets);
      if (values) addBuffer(values);
      children?.forEach(addColumn);
    };
    columns.forEach(addColumn);
    const rows = item(columns, 0).length;
    if (rows === 0 || bodyBytes === 0) return undefined;
    writeInt64(view, this.places.rows, rows);
    writeInt64(view, this.places.body, bodyBytes);
    return { pieces, headerBytes: header.length, bodyBytes };
  }
}

function writeInt64(view: DataView, at: number, value: number): void {
  view.setUint32(at, value, true);
  view.setUint32(at + 4, value / 2 ** 32, true);
}
