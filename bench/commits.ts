/** Making and reading 100-row commits in a million rows, against each peer. Every reader ends with Arrow in memory. */
import { deepStrictEqual } from "node:assert";
import { linesIn, rowText } from "./answers.js";
import { Contender } from "./contender.js";
import { Contenders, Field, Times } from "./field.js";
import { type Benchmark, beside, coldPair, command, faster, fasterOnAverage, Timings } from "./measure.js";
import { exportTo } from "./ours.js";
import { edits, type Person } from "./people.js";

const ROWS = 1_000_000;
const TURN = 100;
const TURNS = 10;
const TABLE_TURNS = 3;
const COLD_ROUNDS = 9;

export const commitBenchmark: Benchmark = async function* (folder) {
  const who = new Contenders();
  const field = await Field.of(folder, ROWS, who);
  const { make, read, follow } = who;
  const [early, late] = [new Times(), new Times()];
  const commit = async (turn: number, times: Times): Promise<void> => {
    await field.vacuumDelta();
    await field.commit(edits(turn * TURN, TURN, ROWS), times);
  };
  for (let turn = 0; turn < TABLE_TURNS; turn++) {
    await commit(turn, early);
    await field.follow(edits(turn * TURN, TURN, ROWS), early, 0);
  }

  const cold = new Times();
  const { last } = field;
  const pollAfter = (id: string): string[] => [
    "changes",
    "poll",
    "--start",
    `after:${id}`,
    "--format",
    "arrow",
    "--out",
    "-",
  ];
  const table = [...pollAfter(`v${last.table - 1}`), "--lancedb", folder, "--table", "plain", "--key", "key"];
  for (let round = 0; round < COLD_ROUNDS; round++) {
    await cold.read.graph.time(() => command(...pollAfter(last.graphParent), "--store", field.at("graph")));
    await cold.follow.assumed.time(() => command(...table, "--assume-unique-keys"));
    await cold.follow.checked.time(() => command(...table));
    await Contender.coldPython(cold.read.delta, ["delta_lake.read", field.at("delta"), last.delta]);
    await Contender.coldPython(cold.read.lance, ["lance_table.delta", field.at("stable.lance"), last.table]);
  }
  const versions = `${TABLE_TURNS * TURN} versions of a LanceDB table to Arrow`;
  for (const [work, least, keys, peer] of [
    [`Read ${versions}, unique keys assumed, against Delta's feed`, 2, "assumed", "delta"],
    ["That against pylance's delta", 1, "assumed", "lance"],
    ["With keys checked, against Delta's feed", undefined, "checked", "delta"],
  ] as const) {
    yield beside(faster(work, least, early.follow[keys], early.read[peer]), follow[keys], read[peer]);
    yield coldPair(cold.follow[keys], cold.read[peer]);
  }

  for (let turn = TABLE_TURNS; turn < TURNS; turn++) await commit(turn, late);
  const all = (work: "make" | "read", name: "graph" | "delta" | "lance"): Timings =>
    Timings.joined([early[work][name], late[work][name]]);
  const reading = `Read ${TURNS * TURN} commits of a graph to Arrow, against Delta's feed`;
  yield beside(faster(reading, 20, all("read", "graph"), all("read", "delta")), read.graph, read.delta);
  yield coldPair(cold.read.graph, cold.read.delta);
  for (const [work, peer] of [
    ["Make them, synced to disk, against Delta's merge", "delta"],
    ["That against Lance's upsert and delete", "lance"],
  ] as const)
    yield beside(fasterOnAverage(work, 3, all("make", "graph"), all("make", peer)), make.graph, make[peer]);

  const out = field.at("rows.jsonl");
  await who.owner.call("lance_table.dump", field.at("in-place.lance"), out);
  const expected = ((await linesIn(out)) as Person[]).map(rowText).sort();
  const exported = (await linesIn(await exportTo(field.at("graph"), out))) as { data: Person }[];
  deepStrictEqual(exported.map(({ data }) => rowText(data)).sort(), expected);
  await who.close();
};
