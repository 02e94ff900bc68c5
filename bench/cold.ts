/** One 100-row commit among a million rows, read to Arrow by a new process, as a scheduled job reads it. */
import { deepStrictEqual } from "node:assert";
import { readFile } from "node:fs/promises";
import { fromArrow, written } from "./answers.js";
import { Contender } from "./contender.js";
import { Contenders, Field, Times } from "./field.js";
import { type Benchmark, commandInto, faster, Timings } from "./measure.js";
import { edit, edits } from "./people.js";

const ROWS = 1_000_000;
const COMMITS = 5;
const ROUNDS = 9;

export const coldBenchmark: Benchmark = async function* (folder) {
  const who = new Contenders();
  const field = await Field.of(folder, ROWS, who);
  await field.commit(edits(0, COMMITS, ROWS), new Times());
  await field.follow(edits(0, COMMITS, ROWS), new Times(), 0);
  await who.close();

  const { last } = field;
  const table = ["--start", `after:v${last.table - 1}`, "--lancedb", folder, "--table", "plain", "--key", "key"];
  const readers = Object.entries({
    "A graph's commit": ["--start", `after:${last.graphParent}`, "--store", field.at("graph")],
    "A table's version, unique keys assumed": [...table, "--assume-unique-keys"],
    "A table's version, keys checked": table,
  }).map(([work, args]) => ({ work, args, times: new Timings() }));
  const [delta, out] = [new Timings(), field.at("out.arrows")];
  for (let round = 0; round < ROUNDS; round++) {
    for (const { args, times } of readers) {
      await times.time(() => commandInto(out, "changes", "poll", ...args, "--format", "arrow", "--out", "-"));
      deepStrictEqual(fromArrow(await readFile(out, "base64")), written(edit(COMMITS - 1, ROWS)));
    }
    await Contender.coldPython(delta, ["delta_lake.read", field.at("delta"), last.delta]);
  }
  for (const { work, times } of readers)
    yield faster(`${work}, against Delta's feed, each in a new process`, 1, times, delta);
};
