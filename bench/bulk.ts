import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { linesIn, rowText } from "./answers.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, beside, coldPair, Timings } from "./measure.js";
import { emptyGraph, exportTo, loadFile, peopleFile } from "./ours.js";
import type { Person } from "./people.js";

const ROWS = 1_000_000;
const ROUNDS = 5;

export const bulkBenchmark: Benchmark = async function* (folder) {
  const data = await peopleFile(folder, ROWS);
  const [us, peer] = [Contender.graphfeed(), Contender.python()];
  const [ours, theirs, ourCold, theirCold] = [new Timings(), new Timings(), new Timings(), new Timings()];
  const at = (name: string, round: number): string => join(folder, `${name}${round}`);
  for (let round = 0; round <= ROUNDS; round++) {
    await us.timed(round > 0 ? ours : undefined, ["load", await emptyGraph(at("graph", round)), data]);
    await peer.timed(round > 0 ? theirs : undefined, ["lance_table.create", at("table", round), data]);
    if (round === 0) continue;
    const store = await emptyGraph(at("cold-graph", round));
    await ourCold.time(() => loadFile(store, data));
    await Contender.coldPython(theirCold, ["lance_table.create", at("cold-table", round), data]);
  }
  yield beside(atMost("Load 1M rows of JSONL, against DuckDB and Lance", 2, ours, theirs), us, peer);
  yield coldPair(ourCold, theirCold);

  const out = join(folder, "rows.jsonl");
  await peer.call("lance_table.dump", at("table", ROUNDS), out);
  const expected = ((await linesIn(out)) as Person[]).map(rowText).sort();
  const exported = (await linesIn(await exportTo(at("graph", ROUNDS), out))) as { data: Person }[];
  deepStrictEqual([exported.length, exported.map(({ data: row }) => rowText(row))], [ROWS, expected]);
  await Promise.all([us.close(), peer.close()]);
};
