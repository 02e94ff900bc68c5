/** What the narrow questions cost: one row's history, some columns, a time, and reading from Python. */
import { deepStrictEqual } from "node:assert";
import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { pagesOf } from "../feed/subscription.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, command, MAIN, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { editJsonl, keyOf, person, picked } from "./people.js";

const PEOPLE = 100_000;
const COMMITS = 1000;
const DOCUMENTS = 100_000;
const ROUNDS = 5;
const TIME_ROUNDS = 60;

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const READ_IN_PYTHON = `
import sys, graphfeed
print(sum(batch.upserts.num_rows for batch in graphfeed.Feed(lancedb=sys.argv[1], table="docs").changes(start="beginning")))`;

/** Every commit updates the first person, and others that lie far apart. */
async function graphOf(folder: string, commits: number, rows: number): Promise<string> {
  const store = await emptyGraph(join(folder, `${commits}-${rows}`));
  await loadFile(store, await peopleFile(folder, PEOPLE));
  const graph = await openGraph(store);
  for (let commit = 1; commit <= commits; commit++) {
    const others = Array.from({ length: rows - 1 }, (_, step) => 1 + picked(commit * rows + step, PEOPLE - 1));
    const puts = [0, ...others].map((index) => person(index, commit));
    await graph.load([Buffer.from(editJsonl({ puts, deletes: [] }))], {});
  }
  return store;
}

/** Each round has a new handle, so nothing comes from a cache. */
export const historyBenchmark: Benchmark = async function* (folder) {
  const stores = [await graphOf(folder, COMMITS, 10_000), await graphOf(folder, COMMITS, 100)];
  const times = [new Timings(), new Timings()] as const;
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, store] of stores.entries()) {
      const graph = await openGraph(store);
      let changes = 0;
      await times[index]?.time(async () => {
        for await (const { blocks } of pagesOf(graph, { start: "beginning", type: ["Person"], id: [keyOf(0)] }))
          for (const block of blocks) changes += block.changes.length;
      });
      deepStrictEqual(changes, COMMITS + 1);
    }
  }
  yield atMost("One row's history over 1,000 commits, of 10,000 rows each against 100", 3, ...times);
};

export const timeBenchmark: Benchmark = async function* (folder) {
  const stores = [await graphOf(folder, 10_000, 1), await graphOf(folder, 100, 1)];
  const histories = await Promise.all(
    stores.map(async (store) => (await (await openGraph(store)).commits({})).commits),
  );
  const times = [new Timings(), new Timings()] as const;
  for (let round = 0; round < TIME_ROUNDS; round++) {
    for (const [index, store] of stores.entries()) {
      const [graph, commits = []] = [await openGraph(store), histories[index]];
      const time = new Date((commits[1 + picked(round, commits.length - 3)]?.created_at ?? 0) / 1000 + 1);
      const wanted = commits.findLast(({ created_at }) => created_at > 1000 * time.getTime());
      const point = `at:${time.toISOString()}`;
      const page = await times[index]?.time(() => graph.poll({ start: point, limit: 1 }));
      deepStrictEqual(page?.blocks[0]?.cause.graph_commit_id, wanted?.graph_commit_id);
    }
  }
  yield atMost("A poll of one change from `at:`, in 10,000 commits against 100", 2, ...times);
};

export const pythonBenchmark: Benchmark = async function* (folder) {
  const [owner, out] = [Contender.python(), join(folder, "out")];
  await owner.call("documents.create", join(folder, "docs.lance"), DOCUMENTS);
  await owner.close();
  const poll = ["changes", "poll", "--lancedb", folder, "--table", "docs", "--start", "beginning", "--format", "arrow"];
  const env = {
    ...process.env,
    PYTHONPATH: `${ROOT}clients/python/src`,
    GRAPHFEED_COMMAND: `"${process.execPath}" "${MAIN}"`,
  };
  const [python, files] = [new Timings(), new Timings()];
  let whole = 0;
  for (let round = 0; round < ROUNDS; round++) {
    whole = (await files.time(() => command(...poll, "--out", out))).readMegabytes;
    await rm(out, { recursive: true });
    const read = (): Promise<{ stdout: string }> =>
      promisify(execFile)(`${ROOT}.cache/python-client/bin/python`, ["-c", READ_IN_PYTHON, folder], { env });
    deepStrictEqual(Number((await python.time(read)).stdout), DOCUMENTS);
  }
  yield atMost("Python reading 100,000 documents, against the command writing Arrow files", 1.3, python, files);

  const { readMegabytes } = await command(...poll, "--out", out, "--include", "text");
  const measured = `${readMegabytes.toFixed(0)} MB against ${whole.toFixed(0)} MB`;
  yield {
    work: "Bytes that the command reads with `include=text` and without, its code and temporary files included",
    measured,
  };
};
