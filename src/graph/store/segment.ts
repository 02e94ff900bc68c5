import type { NamedColumns, StoredField } from "../../../connectors/lance/datasets.js";
import type { KeyWindow } from "../../../connectors/lance/sorted-dataset.js";
import { compareIds, lowerBound } from "../../../feed/changes/order.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import { ColumnBuilder } from "../../../feed/values/column-builder.js";
import { bytesOf, type Column, isNull, nullColumn, textsOf } from "../../../feed/values/column.js";
import { STRING } from "../../../feed/values/value-type.js";
import type { Window } from "./records.js";
import { HAS_AFTER, HAS_BEFORE, ID, OP } from "./segment-columns.js";

/** Seeking more of a window's ids costs more than reading it. */
const SOUGHT_IDS = 256;
/** A page ends within a batch, and what it leaves of that was made in vain. */
const BATCH_ROWS = 512;
/** Every write asks each small segment about all of its ids. */
const MAPPED_ROWS = 1024;

/** Some rows of a segment, in memory. */
export class Slice {
  readonly ids: readonly string[];
  private readonly ops: Buffer | undefined;
  private positions: Map<string, number> | undefined;

  constructor(
    private readonly columns: NamedColumns,
    private readonly order: "by id" | "any" = "by id",
  ) {
    const ids = columns.get(ID.name);
    this.ids = ids === undefined ? [] : textsOf(ids);
    this.ops = columns.get(OP.name)?.data;
  }

  get bytes(): number {
    return [...this.columns.values()].reduce((sum, column) => sum + bytesOf(column), 48 * this.ids.length);
  }

  /** A column that was not stored is all null. */
  select(fields: readonly StoredField[]): Column[] {
    return fields.map((field) => this.columns.get(field.name) ?? nullColumn(field.type, this.ids.length));
  }

  /** Only the rows at these places. */
  picked(places: readonly number[]): Slice {
    const pick = (column: Column): Column => {
      const builder = new ColumnBuilder(column.type);
      for (const at of places) builder.copy(column, at);
      return builder.finish();
    };
    return new Slice(new Map([...this.columns].map(([name, column]) => [name, pick(column)])), "any");
  }

  positionOf(id: string, likely: number): number | undefined {
    const { ids } = this;
    if (ids.length <= MAPPED_ROWS || this.order === "any")
      return (this.positions ??= new Map(ids.map((held, at) => [held, at]))).get(id);
    const at = ids[likely] === id ? likely : lowerBound(ids, id);
    return ids[at] === id ? at : undefined;
  }

  changes(start: number, end: number, before: readonly Column[] | undefined, after: readonly Column[]): Change[] {
    const changes: Change[] = [];
    for (let at = start; at < end; at++) {
      changes.push({
        id: this.ids[at] ?? "",
        before: before && this.image(at, HAS_BEFORE, before),
        after: this.image(at, HAS_AFTER, after),
      });
    }
    return changes;
  }

  image(at: number, side: number, columns: readonly Column[]): Row | undefined {
    return ((this.ops?.[at] ?? HAS_AFTER) & side) === 0 ? undefined : { id: this.ids[at] ?? "", columns, at };
  }
}

/** How a segment's bytes are reached. Slices hold the id, the op and whichever of `fields` are stored. */
export interface SegmentStorage {
  readonly columns: readonly string[];
  readonly windows: readonly Window[];
  readonly hasChecksums: boolean;
  window(index: number, fields: readonly StoredField[]): Promise<readonly Slice[]>;
  /** Lance reads on other threads, so the next window can come while this one is worked on. */
  readAhead?(index: number, fields: readonly StoredField[]): Promise<void>;
  /** Undefined when the files cannot be searched as they lie. */
  seek?(ids: readonly KeyWindow[], fields: readonly StoredField[]): Promise<Slice[] | undefined>;
  /** Where it is known which ids may be there. */
  filter?(): ((id: string) => boolean) | undefined;
  /** The rows whose field holds one of the keys. Undefined when no index can tell. */
  matching?(field: StoredField, keys: readonly string[]): Promise<AsyncIterable<Slice> | undefined>;
}

export interface Match {
  readonly id: string;
  readonly key: string;
}

/** An immutable run of one type's changes, sorted by id. */
export class Segment {
  private readonly floors: readonly string[];

  constructor(private readonly storage: SegmentStorage) {
    this.floors = storage.windows.map((window) => window.floor);
  }

  get columns(): readonly string[] {
    return this.storage.columns;
  }

  /** Whether any part of it can be verified without reading whole files. */
  get hasChecksums(): boolean {
    return this.storage.hasChecksums;
  }

  stores(column: string): boolean {
    return this.storage.columns.includes(column);
  }

  /** With no `before` fields given, the changes have no before image. */
  async *changes(floor: string, after: readonly StoredField[], before?: readonly StoredField[]): Batches<Change> {
    const fields = before === undefined ? after : after.concat(before);
    const first = this.windowOf(floor);
    for (let index = first; index < this.floors.length; index++) {
      const slices = await this.storage.window(index, fields);
      // A page that is as long as a window stops at the next one's first batch, and so would never read ahead below.
      if (index > first && index + 1 < this.floors.length) await this.storage.readAhead?.(index + 1, fields);
      for (const slice of slices) {
        const afterColumns = slice.select(after);
        const beforeColumns = before && slice.select(before);
        const { length } = slice.ids;
        for (let at = lowerBound(slice.ids, floor); at < length; at += BATCH_ROWS) {
          yield slice.changes(at, Math.min(length, at + BATCH_ROWS), beforeColumns, afterColumns);
          if (index + 1 < this.floors.length) await this.storage.readAhead?.(index + 1, fields);
        }
      }
    }
  }

  /** For each id its after image, null if the segment deletes it, and undefined if it does not hold it. */
  async lookup(ids: readonly string[], fields: readonly StoredField[]): Promise<(Row | null | undefined)[]> {
    const found = new Array<Row | null | undefined>(ids.length).fill(undefined);
    await this.locate(ids, fields, (slice) => {
      let columns: Column[] | undefined;
      return (index, at) => (found[index] = slice.image(at, HAS_AFTER, (columns ??= slice.select(fields))) ?? null);
    });
    return found;
  }

  /** Its changes to these entities, in the order of their ids. */
  async changesTo(
    ids: readonly string[],
    after: readonly StoredField[],
    before: readonly StoredField[],
  ): Promise<Change[]> {
    const found: Change[][] = [];
    await this.locate(ids, after.concat(before), (slice) => (index, at) => {
      found[index] = slice.changes(at, at + 1, slice.select(before), slice.select(after));
    });
    return found.flat();
  }

  /**
   * Gives the visitor of a slice each id that lies in it, as a place in `ids` and one in the slice. A window's few ids are
   * sought in the files as they lie. Otherwise it is read whole.
   */
  private async locate(
    ids: readonly string[],
    fields: readonly StoredField[],
    visitorOf: (slice: Slice) => (index: number, at: number) => unknown,
  ): Promise<void> {
    const { storage } = this;
    const pick = (slice: Slice, wanted: readonly number[]): void => {
      const visit = visitorOf(slice);
      let last = -1;
      for (const index of wanted) {
        const at = slice.positionOf(item(ids, index), last + 1);
        if (at !== undefined) visit(index, (last = at));
      }
    };

    let groups = [...this.byWindow(ids)];
    const few = storage.seek === undefined ? [] : groups.filter(([, wanted]) => wanted.length <= SOUGHT_IDS);
    const sought = few.flatMap(([index, wanted]) => {
      const { offset, rows } = item(storage.windows, index);
      return wanted.map((at) => ({ key: item(ids, at), start: offset, end: offset + rows, at }));
    });
    const slices = sought.length === 0 ? undefined : await storage.seek?.(sought, fields);
    if (slices !== undefined) {
      const wanted = sought.map(({ at }) => at);
      for (const slice of slices) pick(slice, wanted);
      groups = groups.filter(([, { length }]) => length > SOUGHT_IDS);
    }

    for (const [index, wanted] of groups) for (const slice of await storage.window(index, fields)) pick(slice, wanted);
  }

  /** The after images whose string column holds one of the keys. */
  async *find(column: string, keys: readonly string[]): Batches<Match> {
    if (!this.stores(column)) return;
    const fields = [{ name: column, type: STRING }];
    const wanted = new Set(keys);
    for await (const slice of (await this.storage.matching?.(item(fields, 0), keys)) ?? this.slices(fields)) {
      const stored = item(slice.select(fields), 0);
      yield textsOf(stored).flatMap((key, at) =>
        wanted.has(key) && !isNull(stored, at) ? { id: item(slice.ids, at), key } : [],
      );
    }
  }

  private async *slices(fields: readonly StoredField[]): AsyncGenerator<Slice> {
    for (let index = 0; index < this.floors.length; index++) yield* await this.storage.window(index, fields);
  }

  /** The places in their list of the ids that may be there. */
  private byWindow(ids: readonly string[]): Map<number, readonly number[]> {
    const { floors } = this;
    const mayHold = this.storage.filter?.();
    if (floors.length === 1 && mayHold === undefined) return new Map([[0, ids.map((_, index) => index)]]);
    const groups = new Map<number, number[]>();
    let window = 0;
    ids.forEach((id, index) => {
      if (mayHold?.(id) === false) return;
      const next = floors[window + 1];
      if (compareIds(id, item(floors, window)) < 0 || (next !== undefined && compareIds(id, next) >= 0))
        window = this.windowOf(id);
      if (groups.get(window)?.push(index) === undefined) groups.set(window, [index]);
    });
    return groups;
  }

  /** The first window's floor is "", so every id has one. */
  private windowOf(id: string): number {
    const next = lowerBound(this.floors, id);
    return this.floors[next] === id ? next : next - 1;
  }
}
