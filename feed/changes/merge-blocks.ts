import { item } from "../item.js";
import { Arena, freshBytes } from "../values/arena.js";
import { type Column, startOf } from "../values/column.js";
import { concatenate, type Span } from "../values/concatenate.js";
import { STRING, type ValueType } from "../values/value-type.js";
import { blockBytes, blockLimit, type RowBlock, sortedBlocks } from "./row-buffer.js";

export type Blocks = AsyncIterator<RowBlock, void> | Iterator<RowBlock, void>;

/** The rows of a block from `at` on. */
interface Rest {
  readonly block: RowBlock;
  readonly ids: Column;
  at: number;
}

interface Lane {
  readonly blocks: Blocks;
  /** Two while the run has more, so that a round takes a whole block or more from runs that are alike. One if that is a single large row. */
  readonly held: Rest[];
  ended: boolean;
}

/**
 * Merges sorted runs of blocks, none of them empty. Equal ids come out in the order of their runs. Each round takes
 * all that no unread row can precede and sorts it, which costs less than comparing row by row.
 * It keeps at most the last two blocks of each run. If it `lends`, a block is good only until the next is asked for.
 */
export async function* mergeBlocks(
  types: readonly ValueType[],
  runs: readonly Blocks[],
  lends = false,
): AsyncGenerator<RowBlock, void> {
  const lanes = runs.map((blocks): Lane => ({ blocks, held: [], ended: false }));
  const arena = new Arena();
  for (let bound: Lane | undefined, more = true; more; more = bound !== undefined) {
    await Promise.all(lanes.map(fill));
    bound = undefined;
    for (const lane of lanes)
      if (!lane.ended && (bound === undefined || compareCells(...lastId(lane), ...lastId(bound)) < 0)) bound = lane;

    const limit = bound && lastId(bound);
    const taken: { block: RowBlock; start: number; end: number }[] = [];
    let takesEqual = true;
    for (const lane of lanes) {
      for (let rest = lane.held[0]; rest !== undefined; rest = lane.held[0]) {
        const end = limit === undefined ? rest.ids.length : cut(rest, ...limit, takesEqual);
        if (end > rest.at) taken.push({ block: rest.block, start: rest.at, end });
        rest.at = end;
        if (end < rest.ids.length) break;
        lane.held.shift();
      }
      // The next block of this run may start with the same id, which must come before that of any later run.
      if (lane === bound) takesEqual = false;
    }
    const spansOf = (index: number): Span[] =>
      taken.map(({ block, start, end }) => ({ column: item(block, index), start, end }));
    arena.reset();
    const rows = [STRING, ...types].map((type, index) => concatenate(type, spansOf(index), false, arena.allocate));
    yield* sortedBlocks(rows, lends ? arena.allocate : freshBytes);
  }
}

async function fill(lane: Lane): Promise<void> {
  const isSmall = ({ block }: Rest): boolean => blockBytes(block) <= blockLimit(block.length);
  while (!lane.ended && lane.held.length < 2 && lane.held.every(isSmall)) {
    const next = await lane.blocks.next();
    if (next.done === true) lane.ended = true;
    else lane.held.push({ block: next.value, ids: item(next.value, 0), at: 0 });
  }
}

function lastId({ held }: Lane): [Column, number] {
  const { ids } = item(held, held.length - 1);
  return [ids, ids.length - 1];
}

function cut({ ids, at }: Rest, limits: Column, limit: number, takesEqual: boolean): number {
  let [low, high] = [at, ids.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareCells(ids, middle, limits, limit) < (takesEqual ? 1 : 0)) low = middle + 1;
    else high = middle;
  }
  return low;
}

function compareCells(a: Column, aAt: number, b: Column, bAt: number): number {
  return a.data.compare(b.data, startOf(b, bAt), startOf(b, bAt + 1), startOf(a, aAt), startOf(a, aAt + 1));
}
