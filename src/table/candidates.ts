/**
 * The rows that may differ between two versions, from their manifests and deletion files. Every other row is live in
 * both at one address, with equal values. Row ids and version columns are no evidence: by default they are wrong.
 */
import { unsharedFragments } from "../../connectors/lance/format/fragment-list.js";
import { type DataFile, type Fragment, liveRows, liveRowsIn } from "../../connectors/lance/format/fragments.js";
import type { Manifest } from "../../connectors/lance/format/manifest.js";
import type { Operation } from "../../connectors/lance/format/transaction.js";
import { addressAt, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { sameIn } from "../../feed/changes/net.js";
import { item } from "../../feed/item.js";
import type { Pair } from "../../feed/source.js";
import { sameType } from "../../feed/values/value-type.js";
import { allBut, NO_ROWS, union, without } from "./offsets.js";
import { deletedRowsIn, PinRows, type Selection } from "./pin-rows.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";

export interface Candidates {
  readonly went: readonly Selection[];
  readonly came: readonly Selection[];
}

/** A fragment that both versions have, with other deletions or with other files for some columns. */
interface Edit {
  readonly before: Fragment;
  readonly after: Fragment;
  readonly moved: readonly Pair[];
}

export class FragmentDifference {
  private readonly went: Fragment[];
  private readonly came: Fragment[] = [];
  private readonly edits: Edit[] = [];
  /** The key's columns and the compared ones. Undefined if the two keys cannot be compared cell by cell. */
  readonly wholeRow: readonly Pair[] | undefined;

  constructor(
    private readonly from: TablePin,
    private readonly to: TablePin,
    compared: readonly Pair[],
  ) {
    const earlierKey = keyIndexesOf(from);
    const keyPairs = keyIndexesOf(to).map((index, place) => ({ from: item(earlierKey, place), to: index }));
    const pairs = [...keyPairs, ...compared];
    // A struct around the key that has other fields now cannot be compared cell by cell.
    const comparable = keyPairs.every((pair) =>
      sameType(item(from.type.properties, pair.from).type, item(to.type.properties, pair.to).type),
    );
    this.wholeRow = comparable ? pairs : undefined;
    const idsOf = (pin: TablePin, index: number | undefined): string | undefined =>
      index === undefined ? undefined : item(pin.type.columns, index).fieldIds.join();
    const renumbered = pairs.filter((pair) => idsOf(from, pair.from) !== idsOf(to, pair.to));
    const sameBases = from.manifest.basePathsText === to.manifest.basePathsText;
    const [earlierOnes, laterOnes] =
      comparable && sameBases && renumbered.length === 0
        ? unsharedFragments(from.manifest.fragments, to.manifest.fragments)
        : [from.manifest.fragments, to.manifest.fragments];
    const earlier = new Map(earlierOnes.map((fragment) => [fragment.id, fragment]));
    for (const after of laterOnes) {
      const before = earlier.get(after.id);
      if (!comparable || before?.physicalRows !== after.physicalRows) {
        this.came.push(after);
        continue;
      }
      earlier.delete(after.id);
      const sameFiles =
        before.files.length === after.files.length &&
        before.files.every((file, index) => sameFile(from, file, to, item(after.files, index)));
      const suspects = sameFiles ? renumbered : pairs;
      const moved = suspects.filter(
        (pair) => columnStorage(from, before, pair.from) !== columnStorage(to, after, pair.to),
      );
      if (moved.length > 0 || before.deletions?.name !== after.deletions?.name)
        this.edits.push({ before, after, moved });
    }
    this.went = [...earlier.values()];
  }

  /** About how many rows it takes to read. */
  get rows(): number {
    const edited = this.edits.map(({ before, after, moved }) =>
      moved.length > 0 ? liveRows(after) : Math.abs(liveRows(before) - liveRows(after)),
    );
    return edited.reduce((sum, rows) => sum + rows, liveRowsIn(this.went) + liveRowsIn(this.came));
  }

  /** Those that both versions have, but not alike, as the later one has them. */
  get editedFragments(): Fragment[] {
    return this.edits.map(({ after }) => after);
  }

  /** Whether every row is stored anew, as after an overwrite. */
  get sharesNoFile(): boolean {
    const { from, to } = this;
    if (this.came.length + this.edits.length < to.manifest.fragments.length) return false;
    const names = new Set(
      from.manifest.fragments.flatMap(({ files }) => files.map((file) => fileName(from.manifest, file))),
    );
    return to.manifest.fragments.every(({ files }) => files.every((file) => !names.has(fileName(to.manifest, file))));
  }

  /**
   * If the newer version only has more columns, as after a backfill: for each of the earlier version's columns, its position
   * among the later one's.
   */
  get keptColumns(): number[] | undefined {
    const { from, to, edits } = this;
    const places = from.type.columns.map(({ fieldIds }) =>
      to.type.columns.findIndex((one) => one.fieldIds.join() === fieldIds.join()),
    );
    const isKept = (place: number, index: number): boolean =>
      place >= 0 &&
      sameType(item(from.type.properties, index).type, item(to.type.properties, place).type) &&
      edits.every(({ before, after }) => columnStorage(from, before, index) === columnStorage(to, after, place));
    const keepsRows =
      this.went.length + this.came.length === 0 &&
      edits.every(({ before, after }) => before.deletions?.name === after.deletions?.name);
    return edits.length > 0 && keepsRows && places.every(isKept) ? places : undefined;
  }

  /** Whether the newer version's transaction is a compaction that accounts for all of it. */
  isCompaction(operation: Operation | undefined): boolean {
    if (operation?.kind !== "rewrite" || this.edits.length > 0 || !this.to.manifest.compactsFaithfully) return false;
    // Format 2.0 has no null struct, so compacting a fragment that lacks one gives it a struct of nulls.
    const nested = this.to.type.columns.flatMap(({ fieldIds }) => (fieldIds.length > 1 ? fieldIds : []));
    const stored = ({ files }: Fragment): string =>
      nested.filter((id) => files.some(({ fieldIds }) => fieldIds.includes(id))).join();
    if (new Set([...this.went, ...this.came].map(stored)).size > 1) return false;
    const names = (fragments: readonly Fragment[]): string[] =>
      fragments.flatMap(({ files }) => files.map(({ name }) => name));
    const same = (a: readonly string[], b: readonly string[]): boolean => a.toSorted().join() === b.toSorted().join();
    return (
      same(operation.took, names(this.went)) &&
      same(operation.made, names(this.came)) &&
      liveRowsIn(this.went) === liveRowsIn(this.came)
    );
  }

  async candidates(): Promise<Candidates> {
    const { from, to } = this;
    const edits = [];
    const [earlier, later] = [this.edits.map(({ before }) => before), this.editedFragments];
    const [deletedBefore, deletedAfter] = [await deletedRowsIn(from, earlier), await deletedRowsIn(to, later)];
    for (const [index, { before, after, moved }] of this.edits.entries()) {
      const [was, now] = [item(deletedBefore, index), item(deletedAfter, index)];
      const staying = moved.length === 0 ? NO_ROWS : allBut(after.physicalRows, union(was, now));
      const deleted = without(now, was);
      const revived = now.length - deleted.length === was.length ? NO_ROWS : without(was, now);
      edits.push({ before, after, moved, deleted, revived, staying });
    }
    const rewritten = await this.differing(edits.filter(({ staying }) => staying.length > 0));
    const selections = (
      whole: readonly Fragment[],
      parts: readonly (readonly [Fragment, Uint32Array])[],
    ): Selection[] =>
      [
        ...whole.map((fragment) => ({ fragment })),
        ...parts
          .map(([fragment, offsets]) => {
            const more = rewritten.get(fragment.id);
            return { fragment, offsets: more === undefined ? offsets : union(offsets, Uint32Array.from(more)) };
          })
          .filter(({ offsets }) => offsets.length > 0),
      ].sort((a, b) => a.fragment.id - b.fragment.id);
    return {
      went: selections(
        this.went,
        edits.map(({ before, deleted }) => [before, deleted]),
      ),
      came: selections(
        this.came,
        edits.map(({ after, revived }) => [after, revived]),
      ),
    };
  }

  /** A partial upsert writes a column anew for a whole fragment. Reading just that column, side by side, finds the rows. */
  private async differing(edits: readonly (Edit & { staying: Uint32Array })[]): Promise<Map<number, number[]>> {
    const found = new Map<number, number[]>(edits.map(({ after }) => [after.id, []]));
    if (edits.length === 0) return found;
    const pairs = [...new Set(edits.flatMap(({ moved }) => moved))];
    const same = sameIn(pairs);
    const earlier = new PinRows(
      this.from,
      pairs.flatMap((pair) => pair.from ?? []),
    ).selected(edits.map(({ before, staying }) => ({ fragment: before, offsets: staying })));
    const later = new PinRows(
      this.to,
      pairs.map((pair) => pair.to),
    ).selected(edits.map(({ after, staying }) => ({ fragment: after, offsets: staying })));
    let old: StoredRows | undefined;
    let oldAt = 0;
    for await (const { columns, addresses, start, end } of later) {
      for (let at = start; at < end; at++, oldAt++) {
        while (old === undefined || oldAt === old.end) {
          const next = await earlier.next();
          if (next.done === true) throw new RangeError("one side of a comparison ended early");
          old = next.value;
          oldAt = old.start;
        }
        if (same({ id: "", columns: old.columns, at: oldAt }, { id: "", columns, at })) continue;
        const { fragment, offset } = addressAt(addresses, at);
        found.get(fragment)?.push(offset);
      }
    }
    return found;
  }
}

/** Overwrite and restore reuse fragment ids, so only the files say whether cells are the same. */
function columnStorage(pin: TablePin, fragment: Fragment, index: number | undefined): string {
  if (index === undefined) return "";
  return fieldStorage(pin.manifest, fragment, item(pin.type.columns, index).fieldIds);
}

export function fieldStorage(manifest: Manifest, fragment: Fragment, fieldIds: readonly number[]): string {
  const places = fieldIds.flatMap((id, nested) =>
    fragment.files.flatMap((file) => {
      const position = file.fieldIds.indexOf(id);
      return position < 0 ? [] : `${nested} ${id} ${file.columns[position] ?? ""} ${fileName(manifest, file)}`;
    }),
  );
  return places.join("\n");
}

function sameFile(from: TablePin, a: DataFile, to: TablePin, b: DataFile): boolean {
  const same = (x: readonly number[], y: readonly number[]): boolean =>
    x.length === y.length && x.every((value, index) => value === y[index]);
  return (
    fileName(from.manifest, a) === fileName(to.manifest, b) &&
    same(a.fieldIds, b.fieldIds) &&
    same(a.columns, b.columns)
  );
}

/** Lance's own names are random, and the same in a branch as in its parent. Imported files have whatever names they had. */
function fileName(manifest: Manifest, { name, base }: DataFile): string {
  const folder = base === undefined ? undefined : manifest.basePath(base);
  return folder?.isDatasetRoot === false ? `${folder.path}/${name}` : name;
}
