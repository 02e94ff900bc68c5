import type { Snapshot } from "../block-sink.js";
import type { SnapshotPage, TypeChanges } from "../blocks.js";
import { GraphfeedError } from "../errors.js";
import type { Feed } from "../feed.js";
import type { Batches, Row } from "../source.js";
import { MAX_LIMIT } from "./page-packer.js";
import type { SnapshotRequest } from "./snapshot.js";

/** For each page but a snapshot's first. A source that could not go on has started again, perhaps at another commit. */
export function continuing(page: SnapshotPage): SnapshotPage {
  if (page.block.continues) return page;
  throw new GraphfeedError("service_unavailable", "the snapshot was cut off and could not be continued");
}

/** Joins a snapshot's pages, for a reader that takes all of it or nothing. The first page is read at once. */
export async function wholeSnapshot(
  feed: Feed,
  request: SnapshotRequest,
  onRows?: (count: number) => void,
): Promise<Snapshot & { readonly cursor: string }> {
  const read = (page_token: string | undefined): Promise<SnapshotPage> =>
    feed.snapshot({ ...request, page_token, limit: MAX_LIMIT });
  const first = await read(request.page_token);
  const { block, types, cursor } = first;
  let token = first.next_page_token;
  const runs = [...block.runs];

  async function nextRun(): Promise<TypeChanges | undefined> {
    while (runs.length === 0 && token !== undefined) {
      const page = continuing(await read(token));
      token = page.next_page_token;
      runs.push(...page.block.runs);
    }
    return runs[0];
  }

  async function* rowsOf(typeId: string): Batches<Row> {
    for (let run = await nextRun(); run?.type.id === typeId; run = await nextRun()) {
      runs.shift();
      onRows?.(run.changes.length);
      yield run.changes.map(({ after }) => after).filter((row) => row !== undefined);
    }
  }

  async function* contents(): Snapshot["contents"] {
    const left = new Map(types.map((type) => [type.id, type]));
    for (let run = await nextRun(); run !== undefined; run = await nextRun()) {
      if (!left.delete(run.type.id)) throw new TypeError("a snapshot has rows of a type that is not due");
      yield { type: run.type, rows: rowsOf(run.type.id) };
    }
    for (const type of left.values()) yield { type, rows: rowsOf(type.id) };
  }

  return { cause: block.cause, version: block.version, types, cursor, contents: contents() };
}
