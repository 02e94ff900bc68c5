/** Writing much of a feed as NDJSON, against Delta's: one large commit, and a long run of small ones. */
import { deepStrictEqual } from "node:assert";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { fromDelta, fromEvents, linesIn } from "./answers.js";
import { type Call, Contender } from "./contender.js";
import { type Benchmark, beside, coldPair, commandCounting, faster, type Result, Timings } from "./measure.js";
import { emptyGraph, headOf, loadFile, peopleFile } from "./ours.js";
import { editJsonl, person } from "./people.js";

const COMMITS = 10_000;
const ROUNDS = 7;
const COLD_ROUNDS = 3;

interface Backlog {
  readonly work: string;
  readonly least: number;
  readonly events: number;
  readonly store: string;
  readonly after: string;
  /** Delta's ways to do it. The quickest is found by trying. */
  readonly ways: readonly Call[];
}

/** A million people, in a graph and in Delta, and one commit after `after` that updates 100,000 of them. */
export async function makeLargeCommit(folder: string): Promise<{ store: string; root: string; after: string }> {
  const [data, updates] = [await peopleFile(folder, 1_000_000), await peopleFile(folder, 1_000_000, 1, 100_000)];
  const [store, root, owner] = [await emptyGraph(join(folder, "graph")), join(folder, "delta"), Contender.python()];
  await loadFile(store, data);
  const after = await headOf(store);
  await loadFile(store, updates);
  await owner.call("delta_lake.create", root, data);
  await owner.call("delta_lake.update_all", root, updates);
  await owner.close();
  return { store, root, after };
}

export const largeCommitBenchmark: Benchmark = async function* (folder) {
  const { store, root, after } = await makeLargeCommit(folder);
  const ways = ["polars", "duckdb"].map((writer): Call => ["delta_lake.write_ndjson", root, 1, 1, 1, writer]);
  const work = "A 100,000-update commit to NDJSON, against Delta's feed";
  yield* race(folder, { work, least: 1, events: 100_000, store, after, ways });
};

/** The table is small, since each of Delta's commits rewrites it. Neither reader looks at it. */
export const catchUpBenchmark: Benchmark = async function* (folder) {
  const data = await peopleFile(folder, 1000);
  const [store, root] = [await emptyGraph(join(folder, "graph")), join(folder, "delta")];
  const [writer, owner] = [Contender.graphfeed(), Contender.python()];
  const after = await writer.call<string>("load", store, data);
  await owner.call("delta_lake.create", root, data);
  const rows = Array.from({ length: COMMITS }, (_, step) => person(step % 1000, step + 1));
  await Promise.all([
    writer.each(
      undefined,
      rows.map((row) => ["edit", store, editJsonl({ puts: [row], deletes: [] })]),
    ),
    owner.each(
      undefined,
      rows.map((row) => ["delta_lake.update_one", root, row]),
    ),
  ]);
  await Promise.all([writer.close(), owner.close()]);
  const ways = [500, 1000, 2500, COMMITS].map((step): Call => [
    "delta_lake.write_ndjson",
    root,
    1,
    COMMITS,
    step,
    "polars",
  ]);
  const work = "Catch up over 10,000 one-row commits, against Delta's feed";
  yield* race(folder, { work, least: 20, events: COMMITS, store, after, ways });
};

async function* race(folder: string, { work, least, events, store, after, ways }: Backlog): AsyncGenerator<Result> {
  const [ourFile, theirFile] = [join(folder, "ours.ndjson"), join(folder, "theirs.ndjson")];
  const clear = (): Promise<unknown> => Promise.all([ourFile, theirFile].map((file) => rm(file, { force: true })));
  const trying = Contender.python();
  let best = { way: ways[0], milliseconds: Infinity };
  for (const way of [...ways, ...ways]) {
    const tried = new Timings();
    await clear();
    await trying.timed(tried, [...way, theirFile]);
    if (tried.median < best.milliseconds) best = { way, milliseconds: tried.median };
  }
  await trying.close();
  const theirCall: Call = [...(best.way ?? ["none"]), theirFile];

  const [us, peer] = [Contender.graphfeed(), Contender.python()];
  const [ours, theirs, ourCold, theirCold] = [new Timings(), new Timings(), new Timings(), new Timings()];
  for (let round = 0; round < COLD_ROUNDS; round++) {
    const poll = ["changes", "poll", "--store", store, "--start", `after:${after}`, "--format", "ndjson"];
    await ourCold.time(() => commandCounting("\n", events, ...poll));
    await Contender.coldPython(theirCold, theirCall);
  }
  for (let round = 0; round <= ROUNDS; round++) {
    await clear();
    await us.timed(round > 0 ? ours : undefined, ["writeNdjson", store, after, ourFile]);
    await peer.timed(round > 0 ? theirs : undefined, theirCall);
  }
  const answer = fromEvents(await linesIn(ourFile));
  deepStrictEqual([answer.length, answer], [events, fromDelta(await linesIn(theirFile))]);
  const [step, writer] = theirCall.slice(4, 6).map(String);
  yield beside(faster(`${work} (${writer ?? ""}, ${step ?? ""} at a time)`, least, ours, theirs), us, peer);
  yield coldPair(ourCold, theirCold);
  await Promise.all([us.close(), peer.close()]);
}
