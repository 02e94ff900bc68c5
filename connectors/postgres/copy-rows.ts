/** Rows as the content of a binary COPY. */
import { RefusedValue } from "../../feed/block-sink.js";
import { item } from "../../feed/item.js";
import type { LaidColumn, Layout, RowBatch } from "../../feed/mirror/layout.js";
import { bytesOf, rangeBytes } from "../../feed/values/column.js";
import { cellWriter, CopyBuffer, Unwritable } from "./cell-writers.js";

const HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
const TRAILER = Buffer.from([0xff, 0xff]);
/** A little less than an entry of a B-tree can take. */
const MAX_KEY_BYTES = 2600;

/** The batches have `columns`, which are all of the layout's or those of its key. */
export async function* copyContent(
  layout: Layout,
  columns: readonly LaidColumn[],
  batches: AsyncIterable<RowBatch> | Iterable<RowBatch>,
  onRows?: (count: number) => void,
): AsyncGenerator<Buffer> {
  yield HEADER;
  for await (const batch of batches) {
    requireShortKeys(layout, columns, batch);
    yield tuples(layout, columns, batch);
    onRows?.(batch.ids.length);
  }
  yield TRAILER;
}

function tuples({ type }: Layout, columns: readonly LaidColumn[], batch: RowBatch): Buffer {
  const { ids } = batch;
  const out = new CopyBuffer(batch.columns.reduce((sum, column) => sum + bytesOf(column) + 8 * ids.length, 64));
  const writers = columns.map((column, index) => cellWriter(out, column, item(batch.columns, index)));
  let [at, index] = [0, 0];
  try {
    for (; at < ids.length; at++) {
      const start = out.take(2);
      out.view.setInt16(start, writers.length);
      for (index = 0; index < writers.length; index++) writers[index]?.(at);
    }
  } catch (error) {
    if (!(error instanceof Unwritable)) throw error;
    throw new RefusedValue(type.name, item(ids, at), item(columns, index).field.name, error.message);
  }
  return out.bytes.subarray(0, out.length);
}

function requireShortKeys({ type, key }: Layout, columns: readonly LaidColumn[], batch: RowBatch): void {
  const members = key.map((member) => item(batch.columns, columns.indexOf(member)));
  for (const [at, id] of batch.ids.entries()) {
    // A character takes at most three bytes.
    if (3 * id.length < MAX_KEY_BYTES) continue;
    const bytes = members.reduce((sum, member) => sum + rangeBytes(member, at, at + 1), 0);
    if (bytes > MAX_KEY_BYTES)
      throw new RefusedValue(type.name, id, item(key, 0).name, `makes a key of more than ${MAX_KEY_BYTES} bytes`);
  }
}
