/** Making and reading 100-row commits in a million rows, against each peer. */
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
  const times = new Times();
  for (let turn = 0; turn < TURNS; turn++) {
    await field.vacuumDelta();
    await field.commit(edits(turn * TURN, TURN, ROWS), times);
    if (turn < TABLE_TURNS) await field.follow(edits(turn * TURN, TURN, ROWS), times, 0);
  }

  const cold = { graph: new Timings(), table: new Timings(), delta: new Timings(), lance: new Timings() };
  const { last } = field;
  const table = ["--lancedb", folder, "--table", "plain", "--key", "key", "--assume-unique-keys"];
  for (let round = 0; round < COLD_ROUNDS; round++) {
    await cold.graph.time(() => command("commit", "changes", last.graph, "--store", field.at("graph"), "--json"));
    await cold.table.time(() => command("commit", "changes", `v${last.table}`, ...table, "--json"));
    await Contender.coldPython(cold.delta, ["delta_lake.read", field.at("delta"), last.delta]);
    await Contender.coldPython(cold.lance, ["lance_table.delta", field.at("stable.lance"), last.table]);
  }

  const { make, read, follow } = times;
  yield beside(
    faster("Read a 100-row commit of a 1M-row graph, against Delta's feed", 20, read.graph, read.delta),
    who.graph,
    who.delta,
  );
  yield coldPair(cold.graph, cold.delta);
  yield faster(
    "The same from a LanceDB table, unique keys assumed, against Delta's feed",
    2,
    follow.assumed,
    read.delta,
  );
  yield coldPair(cold.table, cold.delta);
  yield beside(faster("That against pylance's delta", 1, follow.assumed, read.lance), who.table, who.lanceDelta);
  yield coldPair(cold.table, cold.lance);
  yield faster("The same with keys checked, against Delta's feed", undefined, follow.checked, read.delta);
  yield beside(
    fasterOnAverage("Make a durable 100-row commit, against Delta's merge", 3, make.graph, make.delta),
    who.graph,
    who.delta,
  );
  yield beside(
    fasterOnAverage("That against Lance's upsert and delete", 3, make.graph, make.lance),
    who.graph,
    who.lance,
  );

  const out = field.at("rows.jsonl");
  await who.owner.call("lance_table.dump", field.at("in-place.lance"), out);
  const expected = ((await linesIn(out)) as Person[]).map(rowText).sort();
  const exported = (await linesIn(await exportTo(field.at("graph"), out))) as { data: Person }[];
  deepStrictEqual(exported.map(({ data }) => rowText(data)).sort(), expected);
  await who.close();
};
