import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { ChangeJson } from "../feed/changes/entity-json.js";
import { Filter } from "../feed/changes/filter.js";
import { compare } from "../feed/changes/intervals.js";
import { rangeChanges } from "../feed/changes/range.js";
import type { SourceApi } from "../src/source-api.js";
import { LocalTable } from "../src/table/local-table.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";

const ROWS = 1_000_000;
const ROUNDS = 3;

interface Seen {
  changes: number;
  units: number;
}

export const pagingBenchmark: Benchmark = async function* (folder) {
  const [store, root, owner] = [await emptyGraph(join(folder, "graph")), join(folder, "t.lance"), Contender.python()];
  for (const revision of [0, 1]) {
    const data = await peopleFile(folder, ROWS, revision);
    await loadFile(store, data);
    await owner.call(revision === 0 ? "lance_table.create" : "lance_table.overwrite", root, data);
  }
  await owner.close();

  const sources = {
    graph: () => openGraph(store),
    table: () => LocalTable.open(folder, "t", { key: ["key"] }),
  };
  for (const [name, open] of Object.entries<() => Promise<SourceApi>>(sources)) {
    const [paged, streamed] = [new Timings(), new Timings()];
    for (let round = 0; round < ROUNDS; round++) {
      const seen = await streamed.time(async () => stream(await open()));
      deepStrictEqual([seen.changes, await paged.time(async () => page(await open()))], [ROWS, seen]);
    }
    yield atMost(`Page through 1M changes of a ${name}, 1,000 at a time, against one pass`, 1.3, paged, streamed);
  }
};

/** The same JSON from the engine under the pages, with no tokens and no stops. */
async function stream({ source }: SourceApi): Promise<Seen> {
  const { commit: to } = await source.head("main");
  const filter = new Filter({});
  const comparison = await compare(source, { from: await source.ancestor(to, to.depth - 1), to }, filter);
  const seen = { changes: 0, units: 0 };
  for await (const { interval, changes } of rangeChanges(source, comparison, filter)) {
    const writer = new ChangeJson(interval, filter);
    note(
      seen,
      changes.map((change) => writer.change(change)),
    );
  }
  return seen;
}

async function page(api: SourceApi): Promise<Seen> {
  const { commit } = await api.source.head("main");
  const seen = { changes: 0, units: 0 };
  let page_token: string | undefined;
  do {
    const { changes, next_page_token } = await api.commitChanges(commit.id, { page_token });
    note(seen, changes);
    page_token = next_page_token;
  } while (page_token !== undefined);
  return seen;
}

function note(seen: Seen, changes: readonly string[]): void {
  seen.changes += changes.length;
  for (const { length } of changes) seen.units += length;
}
