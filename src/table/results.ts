/** Sorted results, kept between pages so that paging costs one pass. Losing one only costs the time to make it again. */
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import { mapBatches } from "../../feed/changes/merge.js";
import { compareRows, netChange, NEVER_SAME, type SameRow } from "../../feed/changes/net.js";
import { lowerBound } from "../../feed/changes/order.js";
import { SortedRows } from "../../feed/changes/sorted-rows.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import type { Batches, Change, Row } from "../../feed/source.js";
import { bytesOf, type Column } from "../../feed/values/column.js";
import type { ValueType } from "../../feed/values/value-type.js";
import type { Workspace } from "./keyed-rows.js";
import { LOCATOR_TYPES, RowFile } from "./row-file.js";

/** Of each kind: those that fit in memory, and those with a temporary file. */
const KEPT_RESULTS = 8;
const KEPT_BYTES = 8 * 2 ** 30;
const KEPT_MS = 300_000;
/** A result within these stays as it came. A row keeps all of its batch's columns alive, so those are what counts. */
const AS_IT_CAME = { changes: 1024, bytes: 256 << 10 };

type SideTypes = readonly [before: readonly ValueType[], after: readonly ValueType[]];

export interface Derivation {
  readonly types: SideTypes;
  /** The rows are worth keeping out of the sort. */
  readonly wide: boolean;
  readonly same: SameRow;
  /** In the order of their ids. Those whose two rows are the same are left out of the result. */
  candidates(space: Workspace): Batches<Change>;
  /** With this, the candidates are the after images of updates, and each before image has some of the same columns. */
  readonly beforeOf?: ((after: readonly Column[]) => readonly Column[]) | undefined;
}

/** Changes, complete before the first is read: a duplicate key or a gap must not show up after part of a block. */
export class Result {
  readonly spill = new TempSpill();
  private few: Change[] = [];
  /** The columns of their rows, and the same without those that only sorting needed. */
  private readonly held = new Map<readonly Column[], readonly Column[]>();
  private heldBytes = 0;
  private many: { readonly before: SortedRows; readonly after: SortedRows } | undefined;

  private readonly rowFile: RowFile | undefined;
  /** Of the rows as they are kept: their own, or those of locators. */
  private readonly beforeTypes: readonly ValueType[];
  private readonly afterTypes: readonly ValueType[];

  static async of(derivation: Derivation): Promise<Result> {
    const result = new Result(derivation.types, derivation.wide, derivation.beforeOf);
    const scratch = new TempSpill();
    try {
      for await (const changes of derivation.candidates({ sorting: new SortSpace(scratch), rowFile: result.rowFile }))
        await result.add(await result.differing(changes, derivation.same));
      return result;
    } catch (error) {
      await result.spill.close();
      throw error;
    } finally {
      await scratch.close();
    }
  }

  private constructor(
    private readonly types: SideTypes,
    wide: boolean,
    private readonly beforeOf: Derivation["beforeOf"],
  ) {
    this.rowFile = wide ? new RowFile(this.spill) : undefined;
    [this.beforeTypes, this.afterTypes] = wide ? [LOCATOR_TYPES, LOCATOR_TYPES] : types;
  }

  read(floor: string): Batches<Change> {
    const { rowFile, beforeOf } = this;
    const changes = rowFile === undefined ? this.kept(floor) : this.gathered(rowFile, floor);
    if (beforeOf === undefined) return changes;
    return mapBatches(
      changes,
      ({ id, after }) => after && { id, before: { id, columns: beforeOf(after.columns), at: after.at }, after },
    );
  }

  private async *gathered(rowFile: RowFile, floor: string): Batches<Change> {
    for await (const changes of this.kept(floor)) yield* rowFile.gather(changes, this.types);
  }

  private async differing(candidates: readonly Change[], same: SameRow): Promise<readonly Change[]> {
    const differs = ({ id, before, after }: Change): boolean => netChange(id, before, after, same) !== undefined;
    if (this.rowFile === undefined) return candidates.filter(differs);
    const unchanged = new Set<string>();
    const pairs = candidates.filter(({ before, after }) => before !== undefined && after !== undefined);
    for await (const changes of this.rowFile.gather(pairs, this.types))
      for (const change of changes) if (!differs(change)) unchanged.add(change.id);
    return unchanged.size === 0 ? candidates : candidates.filter(({ id }) => !unchanged.has(id));
  }

  private async *kept(floor: string): Batches<Change> {
    const { few, many } = this;
    if (many !== undefined) {
      yield* compareRows(many.before.isEmpty ? undefined : many.before.read(floor), many.after.read(floor), NEVER_SAME);
      return;
    }
    const rest = few.slice(
      lowerBound(
        few.map(({ id }) => id),
        floor,
      ),
    );
    if (rest.length > 0) yield rest;
  }

  private async add(changes: readonly Change[]): Promise<void> {
    let unwritten = changes;
    if (this.many === undefined) {
      for (const { id, before, after } of changes)
        this.few.push({ id, before: this.hold(before, this.beforeTypes), after: this.hold(after, this.afterTypes) });
      if (this.few.length <= AS_IT_CAME.changes && this.heldBytes <= AS_IT_CAME.bytes) return;
      this.many = {
        before: new SortedRows(this.beforeTypes, this.spill),
        after: new SortedRows(this.afterTypes, this.spill),
      };
      [unwritten, this.few] = [this.few, []];
      this.held.clear();
    }
    await this.many.before.write(unwritten.flatMap((change) => change.before ?? []));
    await this.many.after.write(unwritten.flatMap((change) => change.after ?? []));
  }

  private hold(row: Row | undefined, types: readonly ValueType[]): Row | undefined {
    if (row === undefined) return undefined;
    let columns = this.held.get(row.columns);
    if (columns === undefined) {
      this.held.set(row.columns, (columns = row.columns.slice(0, types.length)));
      for (const column of row.columns) this.heldBytes += bytesOf(column);
    }
    return { id: row.id, columns, at: row.at };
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
