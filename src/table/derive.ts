/** The fast path: a table's net change between two versions, at the cost of the rows that went and came. */
import { mapBatches } from "../../feed/changes/merge.js";
import { compareRows, composeChanges, NEVER_SAME } from "../../feed/changes/net.js";
import { item } from "../../feed/item.js";
import { memo } from "../../feed/memo.js";
import type { Batches, Change, Interval } from "../../feed/source.js";
import { type Column, nullColumn } from "../../feed/values/column.js";
import { NULL, sameType } from "../../feed/values/value-type.js";
import { FragmentDifference } from "./candidates.js";
import { seemAllFilled, UnchangedRows } from "./filled-rows.js";
import type { KeyPolicy } from "./key-policy.js";
import { addressOf, KeyedRows, visibleRows, type Workspace } from "./keyed-rows.js";
import { sameFields } from "./match-columns.js";
import { rowsIn, type Selection } from "./pin-rows.js";
import type { Derivation } from "./results.js";
import { keepUnequalRows, type Version } from "./rewritten-rows.js";
import { selectionsOf, soughtRows } from "./sought-rows.js";
import type { TableHistory } from "./table-history.js";
import { hiddenIndexesOf, keyIndexesOf, type TablePin } from "./table-pin.js";
import { TouchedKeys } from "./touched-keys.js";

/** Looking at one more version costs about as much as reading this many rows. */
const ROWS_PER_VERSION = 256;
/** Fewer are sorted sooner than a table of hashes is set up, and the hashes of more would not fit in memory. */
const REWRITTEN_ROWS = { least: 5000, most: 8 << 20 };

export interface TableInterval extends Pick<Interval, "pairs" | "hidden" | "ids"> {
  readonly from: TablePin;
  readonly to: TablePin;
}

/** A way to find the rows that went and came. It pairs them by id, and leaves it to the result to compare each pair. */
export interface Way extends Pick<Derivation, "beforeOf"> {
  /** At most about so many are read. */
  readonly rows: number;
  readonly candidates: (space: Workspace) => Batches<Change>;
}

/** The ways to try, best first. There is none when something about the versions is not known here. */
export async function fastWays(history: TableHistory, interval: TableInterval, policy: KeyPolicy): Promise<Way[]> {
  const { from, to } = interval;
  const adjacent = to.manifest.version === from.manifest.version + 1 && (await history.precedes(from, to));
  const operation = adjacent ? await to.operation() : undefined;
  if (from.manifest.opaque || to.manifest.opaque || operation?.kind === "unknown") return [];

  const difference = differenceOf(interval);
  const direct: Way = {
    rows: difference.rows,
    candidates: (space) => directChanges(history, interval, difference, policy, space),
  };
  const ofEnds = [
    ...backfillWay(history, interval, difference, policy),
    ...rewriteWay(interval, difference, policy),
    direct,
  ];
  // A compaction can change which of two rows with one key is stored last.
  if (policy.lastWins) return ofEnds;
  if (adjacent)
    return difference.isCompaction(operation) ? [{ rows: 0, candidates: () => composeChanges([]) }] : ofEnds;

  const legs = await legsAroundCompactions(history, interval, difference.rows);
  if (legs === undefined) return ofEnds;
  const differences = legs.map((leg) => ({ leg, difference: differenceOf(leg) }));
  const stepwise: Way = {
    rows: differences.reduce((sum, { difference: { rows } }) => sum + rows, 0),
    candidates: (space) =>
      composeChanges(
        differences.map((step) => directChanges(history, step.leg, step.difference, policy, space)),
        NEVER_SAME,
      ),
  };
  return [stepwise, ...ofEnds];
}

/** Where columns have only been added, one reading gives both images. It gives way to the next one where a key is repeated. */
function backfillWay(
  history: TableHistory,
  interval: TableInterval,
  difference: FragmentDifference,
  policy: KeyPolicy,
): Way[] {
  const { from, to, hidden, ids, pairs } = interval;
  const places = policy.lastWins || ids !== undefined ? undefined : difference.keptColumns;
  if (places === undefined || pairs.some((pair) => pair.from !== undefined && places[pair.from] !== pair.to)) return [];
  const [before, after] = [visibleRows(from, hidden), visibleRows(to, hidden)];
  const isRead = before.types.map((type) => type !== NULL);
  const hasSameKey =
    keyIndexesOf(from)
      .map((index) => places[index])
      .join() === keyIndexesOf(to).join();
  if (!hasSameKey || places.some((place, index) => isRead[index] === true && after.types[place] === NULL)) return [];

  async function* candidates(space: Workspace): Batches<Change> {
    const [rows, unchanged] = [new KeyedRows(after, space, policy), new UnchangedRows()];
    const [added, fragments] = [
      pairs.flatMap((pair) => (pair.from === undefined ? pair.to : [])),
      difference.editedFragments,
    ];
    // That saves reading the new columns twice. But a row that has not changed must neither count as skipped for its null
    // key, nor be refused for a blob that is too large.
    const hasBlobs = to.type.columns.some(({ blob }, index) => blob !== undefined && after.types[index] !== NULL);
    const readsAll = !policy.skipsNullKeys && !hasBlobs && (await seemAllFilled(to, fragments, added));
    const came = readsAll ? fragments.map((fragment) => ({ fragment })) : (await difference.candidates()).came;
    const touched = rowsIn(came) < to.manifest.liveRows ? touchedKeysOf(history, to, policy) : undefined;
    await rows.add(unchanged.noting(after.selected(came), added), touched);
    // These are sorted only so that a repeated key is found among them.
    const others = (await touched?.otherRows(came, rowsIn(came) - rows.skipped)) ?? new Map<number, number[]>();
    await rows.add(unchanged.noting(after.selected(selectionsOf(to, others)), []));
    yield* mapBatches(rows.sorted(), (row) =>
      unchanged.has(addressOf(row)) ? undefined : { id: row.id, before: undefined, after: row },
    );
    policy.skipped(to, rows.skipped);
  }
  const beforeOf = memo((columns: readonly Column[]) =>
    places.map((place, index) =>
      isRead[index] === true ? item(columns, place) : nullColumn(NULL, item(columns, place).length),
    ),
  );
  return [{ rows: difference.rows, candidates, beforeOf }];
}

function touchedKeysOf(history: TableHistory, pin: TablePin, policy: KeyPolicy): TouchedKeys | undefined {
  return policy.digests && new TouchedKeys(pin, policy.digests, () => policy.indexes.believes(history, pin));
}

/** There is none unless all of a large table is stored anew. It gives way to the next one where a key is null or repeated. */
function rewriteWay(
  { from, to, hidden, ids }: TableInterval,
  difference: FragmentDifference,
  policy: KeyPolicy,
): Way[] {
  const { rows, wholeRow } = difference;
  const fits = [from, to].every(
    ({ manifest: { liveRows } }) => liveRows >= REWRITTEN_ROWS.least && liveRows <= REWRITTEN_ROWS.most,
  );
  if (!fits || ids !== undefined || wholeRow === undefined || !difference.sharesNoFile) return [];
  const pairs = wholeRow.filter(
    (pair, at) => wholeRow.findIndex((one) => one.from === pair.from && one.to === pair.to) === at,
  );
  async function* candidates(space: Workspace): Batches<Change> {
    const [before, after] = [
      new KeyedRows(visibleRows(from, hidden), space, policy),
      new KeyedRows(visibleRows(to, hidden), space, policy),
    ];
    const versionOf = (sorted: KeyedRows): Version => ({
      rows: sorted.source.selected(sorted.source.pin.manifest.fragments.map((fragment) => ({ fragment }))),
      rowCount: sorted.source.pin.manifest.liveRows,
      key: sorted.source.pin.type.keyMembers,
      keep: (unequal) => sorted.add([unequal]),
    });
    await keepUnequalRows(versionOf(before), versionOf(after), pairs);
    yield* compareRows(before.sorted(), after.sorted(), NEVER_SAME);
  }
  return [{ rows, candidates }];
}

function differenceOf({ from, to, pairs }: TableInterval): FragmentDifference {
  return new FragmentDifference(from, to, pairs);
}

async function* directChanges(
  history: TableHistory,
  interval: TableInterval,
  difference: FragmentDifference,
  policy: KeyPolicy,
  space: Workspace,
): Batches<Change> {
  const { from, to, hidden, ids } = interval;
  let { went, came } = await difference.candidates();
  if (ids !== undefined) [went, came] = [await soughtRows(from, ids, went), await soughtRows(to, ids, came)];
  if (went.length + came.length === 0) return;
  const before = new KeyedRows(visibleRows(from, hidden), space, policy);
  const after = new KeyedRows(visibleRows(to, hidden), space, policy);
  const touched = touchedKeysOf(history, to, policy);
  const read = (rows: KeyedRows, selections: readonly Selection[], keys?: TouchedKeys): Promise<void> =>
    rows.add(rows.source.selected(selections), keys);
  await both(read(before, went, touched), read(after, came, touched));

  const otherRows = (await touched?.otherRows(came, rowsIn(came) - after.skipped)) ?? new Map<number, number[]>();
  if (otherRows.size > 0)
    await both(read(before, selectionsOf(from, otherRows)), read(after, selectionsOf(to, otherRows)));
  yield* compareRows(before.sorted(), after.sorted(), NEVER_SAME);
  policy.skipped(to, after.skipped);
}

/** Lets neither outlive a failure of the other, and reports the earlier version's first. */
async function both(first: Promise<void>, second: Promise<void>): Promise<void> {
  for (const outcome of await Promise.allSettled([first, second]))
    if (outcome.status === "rejected") throw outcome.reason;
}

/** A compaction makes the ends differ in every row that it moved. Going around it costs only what really changed. */
async function legsAroundCompactions(
  history: TableHistory,
  interval: TableInterval,
  rows: number,
): Promise<TableInterval[] | undefined> {
  const { from, to, pairs, hidden, ids } = interval;
  const [first, last] = [from.manifest.version, to.manifest.version];
  if (rows < (last - first) * ROWS_PER_VERSION || !(await history.precedes(from, to)) || !sameSchema(from, to))
    return undefined;
  const hiddenIndexes = hiddenIndexesOf(from, hidden);
  if (hiddenIndexes.join() !== hiddenIndexesOf(to, hidden).join() || pairs.some((pair) => pair.from !== pair.to))
    return undefined;
  const leg = (start: TablePin, end: TablePin): TableInterval => ({
    from: start,
    to: end,
    pairs,
    ids,
    hidden: new Set([start, end].flatMap(({ type }) => hiddenIndexes.map((index) => item(type.properties, index)))),
  });

  const legs: TableInterval[] = [];
  let start = from;
  for (let depth = first + 1; depth <= last; depth++) {
    const [parent, pin] = [await history.pinAt(to.branch, depth - 1), await history.pinAt(to.branch, depth)];
    const operation = await pin?.operation();
    if (parent === undefined || pin === undefined || operation?.kind !== "rewrite") continue;
    const usable = [parent, pin].every((end) => sameSchema(from, end) && !end.manifest.opaque);
    if (!usable || !differenceOf(leg(parent, pin)).isCompaction(operation)) continue;
    legs.push(leg(start, parent));
    start = pin;
  }
  return legs.length === 0 ? undefined : [...legs, leg(start, to)];
}

function sameSchema(a: TablePin, b: TablePin): boolean {
  const sameTypes = (): boolean =>
    a.type.properties.every(({ type }, index) => sameType(type, item(b.type.properties, index).type));
  return sameFields(a, b) && sameTypes() && a.type.key === b.type.key;
}
