/** Random writes, page sizes, filters and restarts, against a plain Map that knows every rule by brute force. */
import { expect, it } from "vitest";
import { newGraph, put, reopen } from "../support/graphs.js";
import { AWKWARD_IDS, byUtf8, seeded, seeds } from "../support/random.js";
import { linesOf, readFeed, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";

const SCHEMA = `
node Person { name: String @key  email: String? @unique  tags: [String]?  bio: String? }
node Team { name: String @key  size: I32? }
edge Member: Person -> Team @card(0..2) { note: String? }
edge Backs: Team -> Person @card(2..) { note: String?  @unique(@src, @dst) }`;

const TYPES = {
  Person: { properties: ["name", "email", "tags", "bio"] },
  Team: { properties: ["name", "size"] },
  Member: { properties: ["note"], from: "Person", to: "Team", min: 0, max: 2 },
  Backs: { properties: ["note"], from: "Team", to: "Person", min: 2, max: Infinity },
};
const NAMES = Object.keys(TYPES);
const EDGES = ["Member", "Backs"];
const PEOPLE = [...AWKWARD_IDS, ...Array.from({ length: 25 }, (_, n) => `p${n}`)];
const TEAMS = ["red", "blue", "😀", "～", "o'clock"];

/** The state after a load, or undefined if it must be refused. */
function apply(state, records, mode) {
  const next = Object.fromEntries(NAMES.map((name) => [name, new Map(state[name])]));
  const typeOf = (record) => record.type ?? record.edge;
  const named = (type, id) => records.filter((record) => typeOf(record) === type && record.id === id);
  if (records.some((record) => named(typeOf(record), record.id).length > 1 && (record.type || mode !== "merge")))
    return undefined;
  if (mode === "overwrite") for (const record of records) if (!record.op) next[typeOf(record)].clear();

  for (const record of records) {
    const [type, old] = [typeOf(record), state[typeOf(record)].get(record.id)];
    if (record.op) {
      next[type].delete(record.id);
      continue;
    }
    if (mode === "append" && old) return undefined;
    const kept = mode === "upsert" ? old?.properties : undefined;
    const properties = Object.fromEntries(
      TYPES[type].properties.map((key) => [key, (key in record.data ? record.data[key] : kept?.[key]) ?? null]),
    );
    next[type].set(record.id, { properties, ...(record.edge && { endpoints: { from: record.from, to: record.to } }) });
  }

  for (const type of EDGES) {
    const rule = TYPES[type];
    for (const [id, { endpoints }] of next[type]) {
      const lost = ["from", "to"].filter((end) => !next[rule[end]].has(endpoints[end]));
      if (lost.length === 0) continue;
      if (named(type, id).length > 0 || !lost.some((end) => named(rule[end], endpoints[end]).length > 0))
        return undefined;
      next[type].delete(id);
    }
    const degree = (edges, node) => [...edges.values()].filter(({ endpoints }) => endpoints.from === node).length;
    for (const node of next[rule.from].keys()) {
      const count = degree(next[type], node);
      if (count > rule.max || (count < rule.min && count !== degree(state[type], node))) return undefined;
    }
  }
  const emails = [...next.Person.values()].map(({ properties }) => properties.email).filter((email) => email !== null);
  const pairs = [...next.Backs.values()].map(({ endpoints }) => JSON.stringify(endpoints));
  return [emails, pairs].every((values) => new Set(values).size === values.length) ? next : undefined;
}

function difference(before, after) {
  return NAMES.flatMap((name) =>
    [...new Set([...before[name].keys(), ...after[name].keys()])].sort(byUtf8).flatMap((id) => {
      const [old, now] = [before[name].get(id), after[name].get(id)];
      if (JSON.stringify(old) === JSON.stringify(now)) return [];
      return {
        kind: EDGES.includes(name) ? "edge" : "node",
        name,
        id,
        op: !old ? "insert" : now ? "update" : "delete",
        before: old,
        after: now,
      };
    }),
  );
}

function randomRecords(random, state, heavy) {
  // Long values push segments out of the commit into datasets, and those past one window into indexed ones.
  const text = () =>
    heavy && random.chance(0.3) ? String(random.below(3)).repeat(400_000) : random.pick([null, "", "a", "b"]);
  const some = (data) => Object.fromEntries(Object.entries(data).filter(() => random.chance(0.7)));
  const node = (type, all) =>
    state[type].size > 0 && random.chance(0.97) ? random.pick([...state[type].keys()]) : random.pick(all);
  const makers = {
    Person: (id = random.pick(PEOPLE)) => ({
      type: "Person",
      id,
      data: {
        name: id,
        ...some({
          email: random.pick([null, `e'${random.below(60)}`]),
          tags: random.pick([null, [], [""], ["a", null]]),
          bio: text(),
        }),
      },
    }),
    Team: (id = random.pick(TEAMS)) => ({ type: "Team", id, data: { name: id, ...some({ size: random.below(2) }) } }),
    Member: () => ({
      edge: "Member",
      id: `m${random.below(30)}`,
      from: node("Person", PEOPLE),
      to: node("Team", TEAMS),
      data: some({ note: text() }),
    }),
    Backs: (from = node("Team", TEAMS)) => ({
      edge: "Backs",
      id: `b${random.below(30)}`,
      from,
      to: node("Person", PEOPLE),
      data: some({ note: text() }),
    }),
  };
  return Array.from({ length: 1 + random.below(4) }, () => {
    const type = random.pick(["Person", "Person", "Person", "Team", "Member", "Member", "Backs"]);
    const record = makers[type]();
    if (random.chance(0.15)) return { [record.type ? "type" : "edge"]: type, id: record.id, op: "delete" };
    return type === "Backs" ? [record, makers.Backs(record.from)] : record;
  }).flat();
}

it.each(seeds(sized(1, 6)))("a graph and its feed follow the model (seed %i)", async (seed) => {
  const random = seeded(seed);
  let graph = await newGraph(SCHEMA);
  let state = Object.fromEntries(NAMES.map((name) => [name, new Map()]));
  const blocks = [];
  const readers = [
    {},
    { kind: ["edge"] },
    { op: random.subset(["insert", "update", "delete"]) },
    { type: random.subset(NAMES), op: ["update", "delete"] },
  ].map((filter) => ({ filter, position: { start: "beginning" }, seen: 0 }));
  const restart = async () => (graph = await reopen(graph.uri));

  async function catchUp(reader) {
    const poll = async (request) => (random.chance(0.05) ? await restart() : graph).poll(request);
    const feed = await readFeed(poll, { ...reader.filter, ...reader.position, limit: random.pick([1, 2, 5, 1000]) });
    const takes = (key, value) => !reader.filter[key]?.length || reader.filter[key].includes(value);
    const expected = blocks.slice(reader.seen);
    expect(feed.blocks.map(({ cause }) => cause.graph_commit_id)).toEqual(expected.map(({ id }) => id));
    feed.blocks.forEach(({ changes }, index) => {
      const parsed = changes.map(JSON.parse);
      const order = parsed.map(({ kind, type }) => `${kind === "node" ? 0 : 1}${type.id}`);
      expect(order).toEqual(order.toSorted());
      const got = NAMES.flatMap((name) =>
        parsed.filter(({ type }) => type.name === name).map(({ type, ...change }) => ({ ...change, name: type.name })),
      );
      expect(got).toEqual(
        expected[index].changes.filter(
          ({ kind, name, op }) => takes("kind", kind) && takes("type", name) && takes("op", op),
        ),
      );
    });
    Object.assign(reader, { position: { cursor: feed.cursor }, seen: blocks.length });
  }

  let refused = 0;
  for (let step = 0; step < sized(130, 260); step++) {
    const mode = random.chance(0.04) ? "overwrite" : random.pick(["merge", "merge", "upsert", "upsert", "append"]);
    const records = randomRecords(random, state, seed % 2 === 0);
    const next = apply(state, records, mode);
    const outcome = await put(graph, records, mode).catch((error) => error);
    if (next === undefined) {
      expect(["bad_request", "conflict"], `step ${step}`).toContain(outcome.code);
      refused++;
    } else {
      expect(outcome, `step ${step}`).toBeTypeOf("string");
      blocks.push({ id: outcome, changes: difference(state, next) });
      state = next;
    }
    if (random.chance(0.1)) await restart();
    if (random.chance(0.1)) await catchUp(random.pick(readers));
  }
  for (const reader of readers) await catchUp(reader);

  const records = ["Backs", "Member", "Person", "Team"].flatMap((name) =>
    [...state[name]]
      .sort(([a], [b]) => byUtf8(a, b))
      .map(([id, { properties, endpoints }]) => ({
        [endpoints ? "edge" : "type"]: name,
        id,
        ...endpoints,
        data: Object.fromEntries(Object.entries(properties).filter(([, value]) => value !== null)),
      })),
  );
  expect(linesOf(await textOf(await graph.export({}))).map(JSON.parse)).toEqual(records);
  const { datasets } = await graph.snapshot();
  expect(datasets.map((dataset) => dataset.entity_count)).toEqual(
    datasets.map((dataset) => state[dataset.type_name].size),
  );
  expect(Math.min(refused, blocks.length)).toBeGreaterThan(sized(25, 50));
});
