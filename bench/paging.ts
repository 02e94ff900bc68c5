import { deepStrictEqual } from "node:assert";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { compare } from "../feed/changes/intervals.js";
import { rangeChanges } from "../feed/changes/range.js";
import { changeJsonOf } from "../feed/encode/change-json.js";
import { Filter } from "../feed/view/filter.js";
import { ChangeView } from "../feed/view/view.js";
import { LocalTable } from "../src/api/local-table.js";
import type { SourceApi } from "../src/api/source-api.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";

const ROWS = 1_000_000;
const ROUNDS = 3;

type Taker = (changes: readonly string[]) => unknown;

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
    const digests: string[] = [];
    for (const read of [stream, page]) {
      const digest = createHash("sha256");
      await read(await open(), (changes) => digest.update(changes.join("")));
      digests.push(digest.digest("hex"));
    }
    deepStrictEqual(digests[0], digests[1]);
    for (let round = 0; round < ROUNDS; round++) {
      let count = 0;
      await streamed.time(async () => stream(await open(), (changes) => (count += changes.length)));
      await paged.time(async () => page(await open(), (changes) => (count += changes.length)));
      deepStrictEqual(count, 2 * ROWS);
    }
    yield atMost(`Page through 1M changes of a ${name}, 1,000 at a time, against one pass`, 1.3, paged, streamed);
  }
};

/** The same JSON from the engine under the pages, with no tokens and no stops. */
async function stream({ source }: SourceApi, take: Taker): Promise<void> {
  const { commit: to } = await source.head("main");
  const filter = new Filter({});
  const comparison = await compare(source, { from: await source.ancestor(to, to.depth - 1), to }, filter);
  for await (const { interval, changes } of rangeChanges(source, comparison, filter)) {
    const writer = changeJsonOf(new ChangeView(interval, filter).type);
    take(changes.map((change) => writer.pack(change)));
  }
}

async function page(api: SourceApi, take: Taker): Promise<void> {
  const { commit } = await api.source.head("main");
  let page_token: string | undefined;
  do {
    const { changes, next_page_token } = await api.commitChanges(commit.id, { page_token });
    take(changes);
    page_token = next_page_token;
  } while (page_token !== undefined);
}
