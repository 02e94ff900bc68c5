import { item } from "../item.js";
import type { Batches } from "../source.js";
import { compareIds } from "./order.js";

interface Keyed {
  readonly id: string;
}

interface Lane<T> {
  readonly order: number;
  readonly batches: AsyncIterator<readonly T[]>;
  batch: readonly T[];
  at: number;
}

const BATCH_ITEMS = 4096;

/**
 * Merges streams that are sorted by id. Equal ids come out in the order of their streams, and within a stream in their
 * own order. A batch is handed on before any stream is read further, so it keeps at most one batch of each alive.
 */
export async function* mergeSorted<T extends Keyed>(streams: readonly Batches<T>[]): AsyncGenerator<readonly T[]> {
  if (streams.length === 1) {
    yield* item(streams, 0);
    return;
  }
  const lanes = streams.map((stream, order): Lane<T> => ({
    order,
    batches: stream[Symbol.asyncIterator](),
    batch: [],
    at: 0,
  }));
  try {
    const heap: Lane<T>[] = [];
    for (const lane of lanes) if (await refill(lane)) heap.push(lane);
    heap.sort(compareLanes);

    let merged: T[] = [];
    for (let lane = heap[0]; lane !== undefined; lane = heap[0]) {
      merged.push(item(lane.batch, lane.at++));
      const drained = lane.at === lane.batch.length;
      if (drained || merged.length === BATCH_ITEMS) {
        yield merged;
        merged = [];
      }
      if (drained && !(await refill(lane))) {
        heap[0] = item(heap, heap.length - 1);
        heap.pop();
      }
      sinkRoot(heap);
    }
  } finally {
    for (const lane of lanes) await lane.batches.return?.();
  }
}

/** Regroups a sorted stream into one list for each id. */
export async function* groupById<T extends Keyed>(stream: Batches<T>): AsyncGenerator<T[][]> {
  let open: T[] = [];
  for await (const batch of stream) {
    const groups: T[][] = [];
    for (const entry of batch) {
      if (open.length > 0 && item(open, 0).id !== entry.id) {
        groups.push(open);
        open = [entry];
      } else {
        open.push(entry);
      }
    }
    yield groups;
  }
  if (open.length > 0) yield [open];
}

export async function* mapBatches<T, U>(stream: Batches<T>, map: (entry: T) => U | undefined): AsyncGenerator<U[]> {
  for await (const batch of stream) {
    const mapped: U[] = [];
    for (const entry of batch) {
      const result = map(entry);
      if (result !== undefined) mapped.push(result);
    }
    yield mapped;
  }
}

async function refill<T>(lane: Lane<T>): Promise<boolean> {
  for (let next = await lane.batches.next(); next.done !== true; next = await lane.batches.next()) {
    if (next.value.length === 0) continue;
    lane.batch = next.value;
    lane.at = 0;
    return true;
  }
  return false;
}

function compareLanes<T extends Keyed>(a: Lane<T>, b: Lane<T>): number {
  return compareIds(item(a.batch, a.at).id, item(b.batch, b.at).id) || a.order - b.order;
}

function sinkRoot<T extends Keyed>(heap: Lane<T>[]): void {
  for (let parent = 0, child = 1; child < heap.length; parent = child, child = 2 * child + 1) {
    if (child + 1 < heap.length && compareLanes(item(heap, child + 1), item(heap, child)) < 0) child++;
    const lane = item(heap, parent);
    if (compareLanes(lane, item(heap, child)) <= 0) return;
    heap[parent] = item(heap, child);
    heap[child] = lane;
  }
}
