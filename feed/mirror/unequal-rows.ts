/**
 * Finds the rows in which two tables differ, in bounded memory and whatever order they come in. A mirror has most of its
 * rows in the order of the source, so the two are first walked side by side, and only what that leaves unpaired is sorted.
 */
import { groupById, mapBatches, mergeSorted } from "../changes/merge.js";
import { compareIds } from "../changes/order.js";
import type { Sorter, SortSpace } from "../changes/sorter.js";
import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { keyText } from "../values/cell-json.js";
import { type Column, isNull } from "../values/column.js";
import { sameCell } from "../values/equality.js";
import type { ValueType } from "../values/value-type.js";

/** The rows from `start` to `end` of some columns. */
export interface Rows {
  readonly columns: readonly Column[];
  readonly start: number;
  readonly end: number;
}

export interface Side {
  readonly rows: AsyncIterable<Rows, void>;
  /** The mirror's side may have more columns after those of the source. They are carried along, and not compared. */
  readonly types: readonly ValueType[];
}

/** The source's row with one id, unless the mirror has it too, and the mirror's other rows with that id. */
export interface Unequal {
  readonly id: string;
  readonly source: Row | undefined;
  readonly mirror: readonly Row[];
}

/** The id of a mirror's row that has a null in its key. */
export const NO_KEY = "\0null\0";

/** The id that the members of a key make. */
export function idAt(key: readonly Column[], at: number): string {
  if (key.some((column) => isNull(column, at))) return NO_KEY;
  return key.length === 1 ? keyText(item(key, 0), at) : JSON.stringify(key.map((column) => keyText(column, at)));
}

/** `key` has the positions of the key's columns. */
export async function* unequalRows(
  source: Side,
  mirror: Side,
  key: readonly number[],
  space: SortSpace,
): Batches<Unequal> {
  const [ours, theirs] = [new Walk(source, key, space), new Walk(mirror, key, space)];
  for (;;) {
    const [hasOurs, hasTheirs] = await Promise.all([ours.fill(), theirs.fill()]);
    if (!hasOurs && !hasTheirs) break;
    if (hasOurs && hasTheirs) pairOff(ours, theirs);
    else for (const walk = hasOurs ? ours : theirs; walk.hasRow;) walk.setAside();
    await space.relieve();
  }
  const tagged = [ours, theirs].map((walk) =>
    mapBatches(walk.unpaired.sorted(), (row) => ({ id: row.id, row, isSource: walk === ours })),
  );
  yield* mapBatches(groupById(mergeSorted(tagged)), (group): Unequal | undefined => {
    const wanted = group.find(({ isSource }) => isSource)?.row;
    const held = group.flatMap(({ row, isSource }) => (isSource ? [] : row));
    const match = wanted && held.find((row) => sameCells(wanted.columns, wanted.at, row.columns, row.at));
    if (match !== undefined && held.length === 1) return undefined;
    return { id: item(group, 0).id, source: match ? undefined : wanted, mirror: held.filter((row) => row !== match) };
  });
}

function pairOff(ours: Walk, theirs: Walk): void {
  while (ours.hasRow && theirs.hasRow) {
    if (sameCells(ours.columns, ours.at, theirs.columns, theirs.at)) {
      ours.pass();
      theirs.pass();
    } else (compareIds(ours.id, theirs.id) <= 0 ? ours : theirs).setAside();
  }
}

function sameCells(source: readonly Column[], sourceAt: number, mirror: readonly Column[], mirrorAt: number): boolean {
  for (let index = 0; index < source.length; index++)
    if (!sameCell(item(source, index), sourceAt, item(mirror, index), mirrorAt)) return false;
  return true;
}

class Walk {
  readonly unpaired: Sorter;
  columns: readonly Column[] = [];
  at = 0;
  private end = 0;
  private keyColumns: readonly Column[] = [];
  private knownId: string | undefined;
  private readonly aside: Row[] = [];
  private readonly batches: AsyncIterator<Rows, void>;
  private ahead: Promise<IteratorResult<Rows, void>> | undefined;

  constructor(
    { rows, types }: Side,
    private readonly key: readonly number[],
    space: SortSpace,
  ) {
    this.batches = rows[Symbol.asyncIterator]();
    this.unpaired = space.sorter(types);
  }

  get hasRow(): boolean {
    return this.at < this.end;
  }

  get id(): string {
    return (this.knownId ??= idAt(this.keyColumns, this.at));
  }

  /** False at the end. */
  async fill(): Promise<boolean> {
    this.unpaired.copy(this.aside.splice(0));
    while (!this.hasRow) {
      const next = await (this.ahead ?? this.batches.next());
      if (next.done === true) return false;
      (this.ahead = this.batches.next()).catch(() => undefined);
      ({ columns: this.columns, start: this.at, end: this.end } = next.value);
      this.keyColumns = this.key.map((index) => item(this.columns, index));
    }
    return true;
  }

  pass(): void {
    this.at++;
    this.knownId = undefined;
  }

  setAside(): void {
    this.aside.push({ id: this.id, columns: this.columns, at: this.at });
    this.pass();
  }
}
