import { deepStrictEqual } from "node:assert";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { linesIn, rowText } from "./answers.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, beside, coldPair, type Result, Timings } from "./measure.js";
import { emptyGraph, exportTo, loadFile, peopleFile } from "./ours.js";
import type { Person } from "./people.js";

const ROWS = 1_000_000;
const ROUNDS = 5;

interface Race {
  readonly work: string;
  readonly limit: number;
  readonly data: string;
  /** For a file that does not name it. */
  readonly type?: string;
  readonly theirCall: string;
}

export const bulkBenchmark: Benchmark = async function* (folder) {
  const [jsonl, parquet, arrow] = [
    await peopleFile(folder, ROWS),
    join(folder, "rows.parquet"),
    join(folder, "rows.arrow"),
  ];
  await Contender.coldPython(new Timings(), ["people.convert", jsonl, parquet, arrow]);
  const races: Race[] = [
    { work: "JSONL, against DuckDB and Lance", limit: 3, data: jsonl, theirCall: "create" },
    {
      work: "Parquet, against pyarrow and Lance",
      limit: 2,
      data: parquet,
      type: "Person",
      theirCall: "create_from_parquet",
    },
    { work: "Arrow, against pyarrow and Lance", limit: 2, data: arrow, type: "Person", theirCall: "create_from_arrow" },
  ];
  for (const race of races) yield* run(join(folder, race.theirCall), race);
};

async function* run(folder: string, { work, limit, data, type, theirCall }: Race): AsyncGenerator<Result> {
  await mkdir(folder);
  const [us, peer] = [Contender.graphfeed(), Contender.python()];
  const [ours, theirs, ourCold, theirCold] = [new Timings(), new Timings(), new Timings(), new Timings()];
  const at = (name: string, round: number): string => join(folder, `${name}${round}`);
  const typed = type === undefined ? [] : [type];
  for (let round = 0; round <= ROUNDS; round++) {
    await us.timed(round > 0 ? ours : undefined, ["load", await emptyGraph(at("graph", round)), data, ...typed]);
    await peer.timed(round > 0 ? theirs : undefined, [`lance_table.${theirCall}`, at("table", round), data]);
    if (round === 0) continue;
    const store = await emptyGraph(at("cold-graph", round));
    await ourCold.time(() => loadFile(store, data, ...typed.flatMap((name) => ["--type", name])));
    await Contender.coldPython(theirCold, [`lance_table.${theirCall}`, at("cold-table", round), data]);
  }
  yield beside(atMost(`Load 1M rows of ${work}`, limit, ours, theirs), us, peer);
  yield coldPair(ourCold, theirCold);

  const out = join(folder, "rows.jsonl");
  await peer.call("lance_table.dump", at("table", ROUNDS), out);
  const expected = ((await linesIn(out)) as Person[]).map(rowText).sort();
  const exported = (await linesIn(await exportTo(at("graph", ROUNDS), out))) as { data: Person }[];
  deepStrictEqual([exported.length, exported.map(({ data: row }) => rowText(row))], [ROWS, expected]);
  await Promise.all([us.close(), peer.close()]);
  await rm(folder, { recursive: true });
}
