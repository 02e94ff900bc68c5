/** Rows of cells as the bytes of an Arrow IPC file. */
import { MetadataVersion, Schema } from "apache-arrow";
import { FileBlock, Footer } from "apache-arrow/ipc/metadata/file";
import { BufferRegion, FieldNode, Message, RecordBatch } from "apache-arrow/ipc/metadata/message";
import { item } from "../item.js";
import { arrowField, layOut, type Layout, slotsOf } from "./arrow-layout.js";
import type { Json } from "./json-reader.js";
import type { StructField } from "./value-type.js";

const MAGIC = Buffer.from("ARROW1\0\0");
const CONTINUATION = -1;
/** A null vector takes as much room as any other, so the size of a page's JSON does not bound a batch. */
const BATCH_SLOTS = 1 << 20;

/** A place between two batches, where the file can be ended. */
export interface FileMark {
  readonly length: number;
  readonly batches: number;
}

export interface ArrowColumn extends StructField {
  readonly required?: boolean | undefined;
}

export class ArrowFile {
  private readonly schema: Schema;
  private readonly blocks: FileBlock[] = [];
  private rows: Json[][] = [];
  private length = 0;

  constructor(
    private readonly columns: readonly ArrowColumn[],
    metadata: Readonly<Record<string, string>> = {},
  ) {
    const fields = columns.map(({ name, type, required }) => arrowField(name, type, required !== true));
    this.schema = new Schema(fields, new Map(Object.entries(metadata)));
  }

  get mark(): FileMark {
    return { length: this.length, batches: this.blocks.length };
  }

  add(cells: Json[]): void {
    this.rows.push(cells);
  }

  /** For a file that has not been flushed. */
  whole(): Buffer {
    return Buffer.concat([...[...this.flush()].map(([bytes]) => bytes), this.footer(this.mark)]);
  }

  /** What has been added, as pieces that each say where in the file they go. */
  *flush(): Generator<[bytes: Uint8Array, position: number]> {
    if (this.length === 0) yield this.placed([MAGIC, framed(Message.from(this.schema))]);
    const size = Math.ceil(BATCH_SLOTS / slotsOf({ kind: "struct", fields: this.columns }));
    while (this.rows.length > 0) {
      const rows = this.rows.splice(0, size);
      const layout: Layout = { nodes: [], buffers: [] };
      for (const [index, { type }] of this.columns.entries())
        layOut(
          type,
          rows.map((row) => item(row, index)),
          layout,
        );
      let bodyLength = 0;
      const regions = layout.buffers.map(({ length }) => {
        const region = new BufferRegion(bodyLength, length);
        bodyLength += length + paddingOf(length).length;
        return region;
      });
      const nodes = layout.nodes.map(({ length, nulls }) => new FieldNode(length, nulls));
      const header = framed(Message.from(new RecordBatch(rows.length, nodes, regions), bodyLength));
      this.blocks.push(new FileBlock(header.length, bodyLength, this.length));
      yield this.placed([header, ...layout.buffers.flatMap((buffer) => [buffer, paddingOf(buffer.length)])]);
    }
  }

  footer({ batches }: FileMark): Uint8Array {
    const footer = Footer.encode(new Footer(this.schema, MetadataVersion.V5, this.blocks.slice(0, batches), []));
    return Buffer.concat([int32s(CONTINUATION, 0), footer, int32s(footer.length), MAGIC.subarray(0, 6)]);
  }

  private placed(pieces: readonly Uint8Array[]): [Uint8Array, number] {
    const bytes = Buffer.concat(pieces);
    this.length += bytes.length;
    return [bytes, this.length - bytes.length];
  }
}

function framed(message: Message): Buffer {
  const encoded = Message.encode(message);
  const padding = paddingOf(encoded.length);
  return Buffer.concat([int32s(CONTINUATION, encoded.length + padding.length), encoded, padding]);
}

function paddingOf(length: number): Uint8Array {
  return new Uint8Array(-length & 7);
}

function int32s(...values: number[]): Uint8Array {
  return new Uint8Array(Int32Array.from(values).buffer);
}
