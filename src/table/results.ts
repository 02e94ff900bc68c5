/** Sorted results, kept between pages so that paging costs one pass. Losing one only costs the time to make it again. */
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import { compareRows } from "../../feed/changes/net.js";
import { SortedRows } from "../../feed/changes/sorted-rows.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import type { Batches, Change } from "../../feed/source.js";
import type { ValueType } from "../../feed/values/value-type.js";

/** Of each kind: those that fit in memory, and those with a temporary file. */
const KEPT_RESULTS = 8;
const KEPT_BYTES = 8 * 2 ** 30;
const KEPT_MS = 300_000;

/** Changes, complete before the first is read: a duplicate key or a gap must not show up after part of a block. */
export class Result {
  readonly spill = new TempSpill();
  private readonly before: SortedRows;
  private readonly after: SortedRows;

  static async of(
    types: readonly [before: readonly ValueType[], after: readonly ValueType[]],
    derive: (space: SortSpace) => Batches<Change>,
  ): Promise<Result> {
    const result = new Result(...types);
    const scratch = new TempSpill();
    try {
      for await (const changes of derive(new SortSpace(scratch))) {
        await result.before.write(changes.flatMap((change) => change.before ?? []));
        await result.after.write(changes.flatMap((change) => change.after ?? []));
      }
      return result;
    } catch (error) {
      await result.spill.close();
      throw error;
    } finally {
      await scratch.close();
    }
  }

  private constructor(before: readonly ValueType[], after: readonly ValueType[]) {
    this.before = new SortedRows(before, this.spill);
    this.after = new SortedRows(after, this.spill);
  }

  read(floor: string): Batches<Change> {
    return compareRows(this.before.read(floor), this.after.read(floor), () => false);
  }
}

interface Entry {
  readonly made: Promise<Result | undefined>;
  result?: Result | undefined;
  readers: number;
  expiry?: NodeJS.Timeout;
}

export class Results {
  /** The one used last is the last. */
  private readonly entries = new Map<string, Entry>();

  /** Readers that ask at once share one making. That there is no result is remembered too. */
  async read(
    key: string,
    floor: string,
    make: () => Promise<Result | undefined>,
  ): Promise<Batches<Change> | undefined> {
    const entry = this.entries.get(key) ?? { made: make(), readers: 0 };
    this.entries.delete(key);
    this.entries.set(key, entry);
    entry.readers++;
    clearTimeout(entry.expiry);
    try {
      entry.result = await entry.made;
    } catch (error) {
      if (this.entries.get(key) === entry) this.entries.delete(key);
      throw error;
    }
    if (entry.result !== undefined) return this.reading(key, entry, entry.result.read(floor));
    this.leave(key, entry);
    return undefined;
  }

  private async *reading(key: string, entry: Entry, changes: Batches<Change>): Batches<Change> {
    try {
      yield* changes;
    } finally {
      this.leave(key, entry);
    }
  }

  private leave(key: string, entry: Entry): void {
    if (--entry.readers > 0) return;
    entry.expiry = setTimeout(() => this.drop(key, entry), KEPT_MS).unref();
    const kept = { inMemory: 0, onDisk: 0, bytes: 0 };
    for (const [name, other] of [...this.entries].reverse()) {
      const bytes = other.result?.spill.size ?? 0;
      const count = bytes === 0 ? ++kept.inMemory : ++kept.onDisk;
      kept.bytes += bytes;
      // The two sides of a comparison stay, however large: without them each page would cost both tables.
      const surplus = count > KEPT_RESULTS || (bytes > 0 && count > 2 && kept.bytes > KEPT_BYTES);
      if (surplus && other.readers === 0) this.drop(name, other);
    }
  }

  private drop(key: string, entry: Entry): void {
    clearTimeout(entry.expiry);
    this.entries.delete(key);
    void entry.result?.spill.close();
  }
}
