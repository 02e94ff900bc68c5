/** Which rows a backfill has given a value. */
import { type Fragment, liveRowsIn } from "../../connectors/lance/format/fragments.js";
import { type Address, addressAt, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import { isNull } from "../../feed/values/column.js";
import { includes } from "./offsets.js";
import { deletedRows, PinRows, type Selection } from "./pin-rows.js";
import type { TablePin } from "./table-pin.js";

const SAMPLE_ROWS = 32;
/** Below this, taking a sample costs about as much as reading the new columns. */
const LEAST_ROWS = 5000;
/** Its multiples spread evenly, and fall in step with no pattern in the rows. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** Whether all of a sample of the fragments' rows have a value in one of the `added` columns. */
export async function seemAllFilled(
  pin: TablePin,
  fragments: readonly Fragment[],
  added: readonly number[],
): Promise<boolean> {
  if (liveRowsIn(fragments) < LEAST_ROWS) return false;
  const total = fragments.reduce((sum, { physicalRows }) => sum + physicalRows, 0);
  const positions = Array.from({ length: SAMPLE_ROWS }, (_, step) => Math.floor(((step * GOLDEN_RATIO) % 1) * total));
  const sample: Selection[] = [];
  let first = 0;
  for (const fragment of fragments) {
    const start = first;
    first += fragment.physicalRows;
    const chosen = Uint32Array.from(positions.flatMap((at) => (start <= at && at < first ? at - start : []))).sort();
    if (chosen.length === 0) continue;
    const deleted = await deletedRows(pin, fragment);
    const offsets = chosen.filter((offset) => !includes(deleted, offset));
    if (offsets.length > 0) sample.push({ fragment, offsets });
  }
  for await (const rows of new PinRows(pin, added).selected(sample))
    for (let at = rows.start; at < rows.end; at++) if (!isFilled(rows, at, added)) return false;
  return sample.length > 0;
}

/** The rows that were read although they have not changed. */
export class UnchangedRows {
  /** By the id of a fragment, a flag for each of its offsets. */
  private readonly flags = new Map<number, Uint8Array>();

  has({ fragment, offset }: Address): boolean {
    return this.flags.get(fragment)?.[offset] === 1;
  }

  /** Passes the rows on, and notes those without a value in any of the `added` columns. */
  async *noting(stream: AsyncIterable<StoredRows>, added: readonly number[]): AsyncGenerator<StoredRows> {
    for await (const rows of stream) {
      for (let at = rows.start; at < rows.end; at++)
        if (!isFilled(rows, at, added)) this.add(addressAt(rows.addresses, at));
      yield rows;
    }
  }

  private add({ fragment, offset }: Address): void {
    let flags = this.flags.get(fragment);
    if (flags === undefined || offset >= flags.length) {
      const grown = new Uint8Array(2 * offset + 1);
      grown.set(flags ?? []);
      this.flags.set(fragment, (flags = grown));
    }
    flags[offset] = 1;
  }
}

function isFilled({ columns }: StoredRows, at: number, added: readonly number[]): boolean {
  return added.some((index) => !isNull(item(columns, index), at));
}
