/** Races between writers, and a plain model of what each write does when it runs alone. */
import { expect, onTestFinished, vi } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { seams } from "../../src/graph/store/seams.js";
import { SegmentWriter } from "../../src/graph/store/segment-writer.js";
import { CatchUp } from "../../src/graph/write/catch-up.js";
import { jsonl } from "./graphs.js";
import { seeded } from "./random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "./replay.js";

/** Each time that the graph is about to publish, the next winner runs first. The answer is those that are left. */
export function racedBy(graph, winners) {
  const left = [...winners];
  // The winners run inside the loser's attempt, so they could only wait in vain.
  graph.store.precedence.ask = async () => false;
  seams.hook = async (seam, objects) => {
    if (seam === "publishing" && objects === graph.store.objects) await left.shift()?.();
  };
  onTestFinished(() => (seams.hook = undefined));
  return left;
}

export const SCHEMA = `node Item { key: String @key  n: I32?  tag: String? @unique }
edge Link: Item -> Item @card(0..2) { n: I32? }
edge Owns: Item -> Item @card(1..) { n: I32? }`;
const BOUNDS = { Link: [0, 2], Owns: [1, Infinity] };
const KEYS = [..."abcdefg"];

const ofType = (state, type) => [...state].filter(([key]) => key.split("/")[1] === type);
const keyOf = ({ type, edge, id, data }) => (edge ? `edge/${edge}/${id}` : `node/${type}/${id ?? data.key}`);
const exact = (data) => parseExact(JSON.stringify(data));

/** The state after a load, or undefined if it must be refused. */
function loaded(before, mode, records) {
  const after = new Map(before);
  const puts = records.filter(({ op }) => op === undefined);
  if (mode === "overwrite")
    for (const { type, edge } of puts) for (const [key] of ofType(before, type ?? edge)) after.delete(key);
  const named = new Set(records.map(keyOf));
  for (const record of records) {
    const [key, { op, edge, from, to, data }] = [keyOf(record), record];
    if (op === undefined && mode === "append" && before.has(key)) return undefined;
    const kept = mode === "upsert" ? before.get(key)?.data : undefined;
    if (op === "delete") after.delete(key);
    else after.set(key, { ...(edge && { from, to }), data: { ...kept, ...exact(data) } });
  }
  const deleted = (id) => named.has(`node/Item/${id}`) && !after.has(`node/Item/${id}`);
  for (const [key, { from, to }] of after) if (!named.has(key) && (deleted(from) || deleted(to))) after.delete(key);

  const tags = ofType(after, "Item").flatMap(([, { data }]) => data.tag ?? []);
  if (new Set(tags).size < tags.length) return undefined;
  for (const [type, [min, max]] of Object.entries(BOUNDS)) {
    if (ofType(after, type).some(([, { from, to }]) => [from, to].some((id) => !after.has(`node/Item/${id}`))))
      return undefined;
    for (const id of KEYS.filter((key) => after.has(`node/Item/${key}`))) {
      const [was, now] = [before, after].map(
        (state) => ofType(state, type).filter(([, { from }]) => from === id).length,
      );
      if (was !== now && (now < min || now > max)) return undefined;
    }
  }
  return after;
}

/** A write is what it does to a graph, and what the model makes of a state: the next one, and the receipt's counts. */
export function writesOf({ below, chance, pick }) {
  const node = (key) => ({
    type: "Item",
    data: { key, ...(chance(0.8) && { n: below(3) }), ...(chance(0.3) && { tag: `t${below(8)}` }) },
  });
  const load = (state, size) => {
    const mode = pick(["merge", "merge", "upsert", "append", "overwrite"]);
    const present = KEYS.filter((key) => state.has(`node/Item/${key}`));
    const end = () => pick(present) ?? "a";
    const records = new Map();
    for (let count = 1 + below(size); count > 0; count--) {
      const [edge, id] = [pick(Object.keys(BOUNDS)), `e${below(5)}`];
      const record = pick([
        node(pick(KEYS)),
        node(pick(KEYS)),
        { edge, id, from: end(), to: end(), data: { n: below(2) } },
        { edge, id, from: end(), to: end(), data: { n: below(2) } },
        pick([
          { type: "Item", id: pick(KEYS), op: "delete" },
          { edge, id, op: "delete" },
        ]),
      ]);
      records.set(keyOf(record), record);
    }
    const text = jsonl([...records.values()]);
    return {
      text: `${mode}\n${text}`,
      run: (graph, branch) => graph.load([Buffer.from(text)], { mode, branch }),
      model: (before) => ({ after: loaded(before, mode, [...records.values()]) }),
    };
  };
  const mutation = () => {
    const [deletes, n, next] = [chance(0.6), below(3), below(3)];
    const query = `query q() { ${deletes ? "delete Item" : `update Item set { n: ${next} }`} where n = ${n} }`;
    const model = (before) => {
      const matched = ofType(before, "Item").filter(([, { data }]) => data.n === `#${n}`);
      const records = matched.map(([, { data }]) =>
        deletes ? { type: "Item", id: data.key, op: "delete" } : { type: "Item", data: { ...data, n: next } },
      );
      const after = loaded(before, "merge", records);
      const affected_edges = deletes && after ? before.size - after.size - matched.length : 0;
      const commit = matched.length === 0 ? null : expect.anything();
      return { after, receipt: { affected_nodes: matched.length, affected_edges, commit } };
    };
    return { text: query, run: (graph, branch) => graph.mutate({ query, branch }), model };
  };
  /** One that the model accepts on this state, since a write that is refused at once runs no race. */
  return (state, size) => {
    for (;;) {
      const write = chance(0.25) ? mutation() : load(state, size);
      if (write.model(state).after !== undefined) return write;
    }
  };
}

/** Every write catches up however small it is, and by chance its segments become datasets. */
export async function randomRaces(seed: number, place: string, rounds: number) {
  const random = seeded(seed);
  const open = () => LocalGraph.open(objectsAt(place));
  await LocalGraph.init(objectsAt(place), SCHEMA);
  const [graph, rival, nextWrite] = [await open(), await open(), writesOf(random)];
  const [{ leastWork }, { inline }] = [CatchUp, SegmentWriter.prototype];
  CatchUp.leastWork = 0;
  const spy = vi.spyOn(SegmentWriter.prototype, "inline").mockImplementation(function (maxBytes) {
    return this.segments === graph.store.segments && random.chance(0.35) ? undefined : inline.call(this, maxBytes);
  });
  onTestFinished(() => ((CatchUp.leastWork = leastWork), spy.mockRestore()));

  let state = new Map();
  const states = [];
  const perform = async (writer, { text, run, model }) => {
    const answer = await run(writer).catch((error) => error);
    const { after, receipt = {} } = model(state);
    if (after === undefined) return expect(answer.code, text).toMatch(/^(bad_request|conflict)$/);
    if (answer instanceof Error) throw new Error(`${text} was refused`, { cause: answer });
    expect(answer, text).toMatchObject(receipt);
    state = after;
    if (answer.commit !== null) states.push([answer.commit.graph_commit_id, state]);
  };
  const winners = async () => {
    for (let count = 1 + random.below(3); count > 0; count--) await perform(rival, nextWrite(state, 3));
  };
  for (let round = 0; round < rounds; round++) {
    racedBy(graph, new Array(1 + random.below(3)).fill(winners));
    await perform(graph, nextWrite(state, 6));
    expect(stateOf(await textOf(await rival.export({})))).toEqual(state);
    const { datasets } = await rival.snapshot();
    for (const { type_name, entity_count } of datasets) expect(entity_count).toBe(ofType(state, type_name).length);
  }

  const cold = await open();
  const { blocks } = await readFeed((page) => cold.poll(page), { start: "beginning", limit: 3 });
  const replayed = new Map();
  const seen = blocks.map(({ cause, changes }) => [
    cause.graph_commit_id,
    new Map(replay(replayed, changes.map(parseExact))),
  ]);
  expect(seen).toEqual(states);
  for (let count = 0; count < 10; count++) {
    const [[from, first], [to, last]] = [random.pick(states), random.pick(states)];
    const { changes } = await cold.diff({ from, to });
    expect(replay(new Map(first), changes.map(parseExact))).toEqual(last);
  }
  expect((await check(cold.store)).problems).toEqual([]);
}
