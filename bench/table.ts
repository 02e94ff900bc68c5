import { deepStrictEqual } from "node:assert";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { FeedPage } from "../feed/wire.js";
import { type Answer, fromJoin, fromArrow } from "./answers.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, command, faster, inMemory, service, Timings } from "./measure.js";
import { peopleFile } from "./ours.js";
import { edit } from "./people.js";

const ROWS = 1_000_000;
/** A reader asks Lance about keys for its first versions, and later knows them. The very first may load Lance. */
const EARLY = [1, 8] as const;
const LATE = [45, 76] as const;
const COMPACTIONS = 5;
const IDLE_POLLS = 3000;

export const tableBenchmark: Benchmark = async function* (folder) {
  const owner = Contender.python();
  const data = await peopleFile(folder, ROWS);
  const root = (table: string): string => join(folder, `${table}.lance`);
  for (const table of ["plain", "indexed"]) await owner.call("lance_table.create", root(table), data);
  await owner.call("lance_table.index", root("indexed"));

  const reader = (work: string, least: number, name: string, assumes: boolean): Reader => {
    const process = Contender.graphfeed();
    const read = async (timings: Timings, version = 0): Promise<Answer> =>
      fromArrow(await process.timed(timings, ["readTable", folder, name, assumes, version]));
    return { work, least, name, process, read, early: new Timings(), late: new Timings() };
  };
  const assuming = reader("unique keys assumed", 40, "plain", true);
  const readers = [reader("an index on the key", 20, "indexed", false), assuming, reader("neither", 5, "plain", false)];
  const duckdb = { early: new Timings(), late: new Timings() };
  const commit = (round: number, name: string): Promise<number> =>
    owner.call("lance_table.edit", root(name), edit(round, ROWS));

  for (let round = 0; round < LATE[1]; round++) {
    const counted = ({ early, late }: Phases): Timings =>
      round >= LATE[0] ? late : round >= EARLY[0] && round < EARLY[1] ? early : new Timings();
    const versions = new Map([
      ["plain", await commit(round, "plain")],
      ["indexed", await commit(round, "indexed")],
    ]);
    await owner.call("snapshot_join.open_versions", root("plain"), versions.get("plain"));
    const joined = fromJoin(await owner.timed(counted(duckdb), ["snapshot_join.join"]));
    deepStrictEqual(joined.length, 100);
    for (const { name, read, ...phases } of readers)
      deepStrictEqual(await read(counted(phases), versions.get(name)), joined);
  }
  for (const { work, least, early, late } of readers) {
    yield faster(`A 100-row version of a 1M-row table against DuckDB's join, with ${work}`, least, late, duckdb.late);
    yield { ...faster("The same for the first versions that a process reads", least, early, duckdb.early), cold: true };
  }

  const compactions = new Timings();
  for (let round = 0; round < COMPACTIONS; round++) {
    await commit(LATE[1] + round, "plain");
    const version = await owner.call<number>("lance_table.compact", root("plain"));
    deepStrictEqual(await readers.at(-1)?.read(compactions, version), []);
  }
  yield atMost("A compaction of all 1M rows, against the cheapest of those", 1, compactions, assuming.late);
  await Promise.all([owner, ...readers.map(({ process }) => process)].map((contender) => contender.close()));
};

interface Phases {
  readonly early: Timings;
  readonly late: Timings;
}

interface Reader extends Phases {
  readonly work: string;
  readonly least: number;
  readonly name: string;
  readonly process: Contender;
  readonly read: (timings: Timings, version?: number) => Promise<Answer>;
}

export const idleBenchmark: Benchmark = async function* (folder) {
  const owner = Contender.python();
  const [few, many] = [
    { id: "few", versions: 10, timings: new Timings() },
    { id: "many", versions: 3000, timings: new Timings() },
  ];
  for (const { id, versions } of [few, many])
    await owner.call("lance_table.append", join(folder, `${id}.lance`), versions);
  await owner.close();
  const config = join(folder, "graphfeed.yaml");
  await writeFile(
    config,
    JSON.stringify({ sources: { few: { lancedb: ".", table: "few" }, many: { lancedb: ".", table: "many" } } }),
  );

  const server = service(["serve", "--config", config, "--unauthenticated"]);
  try {
    const url = await server.url;
    const poll = async (id: string, query: string): Promise<FeedPage> =>
      (await (await fetch(`${url}/graphs/${id}/changes?${query}`)).json()) as FeedPage;
    const cursors = new Map([
      ["few", (await poll("few", "")).cursor],
      ["many", (await poll("many", "")).cursor],
    ]);
    for (let round = 0; round < IDLE_POLLS; round++) {
      for (const { id, timings } of [few, many])
        deepStrictEqual((await timings.time(() => poll(id, `cursor=${cursors.get(id) ?? ""}`))).blocks, []);
    }
  } finally {
    server.child.kill();
  }
  const result = atMost("An idle poll over HTTP, 3,000 versions against 10", 1.5, many.timings, few.timings);
  yield {
    ...result,
    measured: `${result.measured}; means ${many.timings.mean.toFixed(2)} and ${few.timings.mean.toFixed(2)} ms`,
  };
};

export const vectorBenchmark: Benchmark = async function* (folder) {
  const owner = Contender.python();
  await owner.call("lance_table.vectors", join(folder, "docs.lance"), 200_000, 3072);
  await owner.call("lance_table.vectors", join(folder, "tiny.lance"), 2000, 2);
  await owner.close();
  const poll = (table: string): ReturnType<typeof command> =>
    command("changes", "poll", "--lancedb", folder, "--table", table, "--start", "after:v1", "--format", "ndjson");
  const [run, floor] = [await poll("docs"), await poll("tiny")];
  deepStrictEqual(
    run.stdout
      .trim()
      .split("\n")
      .map((line) => (JSON.parse(line) as { op: string }).op),
    ["update", "delete"],
  );
  const work = "One update and one delete in 200,000 vectors of 3,072 floats";
  yield inMemory(work, run);
  const read = run.readMegabytes - floor.readMegabytes;
  yield {
    work: "Bytes read for that, beyond those for a tiny table",
    measured: `${read.toFixed(1)} MB of 2,458`,
    target: "under 10 MB",
    met: read < 10,
  };
};
