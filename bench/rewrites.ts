/** A table's versions that are not small upserts into a compacted table. */
import { deepStrictEqual } from "node:assert";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { fromArrow } from "./answers.js";
import { inTurns } from "./arrow.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, command, inMemory, Timings } from "./measure.js";
import { edit } from "./people.js";

const PEOPLE = 1_000_000;
const DOCUMENTS = 100_000;
const FRAGMENTED_ROWS = 300_000;
/** A reader has learned the table's keys by the first of these rounds. */
const [FIRST_COUNTED, ROUNDS] = [15, 40];

const versionOf = (folder: string, table: string, key: string, version: number): string[] => [
  ...["changes", "poll", "--lancedb", folder, "--table", table, "--key", key],
  ...["--start", `after:v${version - 1}`, "--until", `v${version}`],
];

export const overwriteBenchmark: Benchmark = async function* (folder) {
  const [root, owner] = [join(folder, "people.lance"), Contender.python()];
  await owner.call("mirrors.create", root, PEOPLE);
  for (const [round, order] of ["in the same order", "shuffled"].entries()) {
    const version = await owner.call<number>("rewrites.overwrite", root, edit(round, PEOPLE), round > 0);
    const poll = [...versionOf(folder, "people", "key", version), "--format", "ndjson"];
    const theirs = join(folder, "theirs");
    const { times, largest } = await inTurns(join(folder, "out"), () => command(...poll), [
      "rewrites.join",
      root,
      version,
      theirs,
    ]);
    deepStrictEqual(largest.stdout.split("\n").length, (await readFile(theirs, "utf8")).split("\n").length);
    yield atMost(
      `An overwrite of 1M rows that changes 100, ${order}; processor time against DuckDB's join`,
      3,
      ...times,
    );
    yield inMemory("The same", largest);
  }
  await owner.close();
};

export const backfillBenchmark: Benchmark = async function* (folder) {
  const [root, out, theirs, owner] = [
    join(folder, "docs.lance"),
    join(folder, "out"),
    join(folder, "theirs"),
    Contender.python(),
  ];
  for (const [column, work] of [
    ["length", "an integer"],
    ["other_vector", "a vector"],
  ] as const) {
    await rm(root, { recursive: true, force: true });
    await owner.call("documents.create", root, DOCUMENTS);
    const version = await owner.call<number>("rewrites.backfill", root, column);
    const poll = [...versionOf(folder, "docs", "id", version), "--format", "arrow", "--out", out];
    const { times, largest } = await inTurns(out, () => command(...poll), [
      "rewrites.scan_both",
      root,
      version,
      theirs,
    ]);
    deepStrictEqual(await owner.call("rewrites.has_backfill", out, theirs), true);
    yield atMost(
      `A backfill of ${work} in 100,000 documents to Arrow; processor time against pylance's scan of both versions`,
      3,
      ...times,
    );
    yield inMemory("The same", largest);
  }
  await owner.close();
};

export const fragmentBenchmark: Benchmark = async function* (folder) {
  const owner = Contender.python();
  const sideOf = (fragments: number): { name: string; fragments: number; reader: Contender; times: Timings } => ({
    ...{ name: `in${fragments}`, fragments },
    ...{ reader: Contender.graphfeed(), times: new Timings() },
  });
  const [many, few] = [sideOf(3000), sideOf(10)];
  for (const { name, fragments } of [many, few])
    await owner.call("rewrites.in_fragments", join(folder, `${name}.lance`), FRAGMENTED_ROWS, fragments);
  for (let round = 0; round < ROUNDS; round++) {
    const answers = [];
    for (const { name, reader, times } of [many, few]) {
      const version = await owner.call("lance_table.edit", join(folder, `${name}.lance`), edit(round, FRAGMENTED_ROWS));
      answers.push(
        fromArrow(
          await reader.timed(round < FIRST_COUNTED ? undefined : times, ["readTable", folder, name, false, version]),
        ),
      );
    }
    deepStrictEqual([answers[0]?.length, answers[0]], [100, answers[1]]);
  }
  await Promise.all([owner, many.reader, few.reader].map((contender) => contender.close()));
  yield atMost("A 100-row version among 3,000 fragments, against 10", 2, many.times, few.times);
};
