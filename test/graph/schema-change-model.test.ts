/** Random schema changes, writes, folds and merges on two branches, against plain objects that know things by number. */
import { isDeepStrictEqual } from "node:util";
import { expect, it } from "vitest";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { linesOf, readFeed, textOf } from "../support/replay.js";

const BRANCHES = ["main", "draft"];
const [TYPES, PROPERTIES, IDS] = [
  ["A", "B", "C"],
  ["p", "q", "r", "s"],
  ["1", "2", "3", "4"],
];
const EMIT = { schema_changes: "emit" };
const { entries, fromEntries, keys, values } = Object;
const remove = Reflect.deleteProperty;

// A state is { [type number]: { name, properties: { [number]: name }, rows: { [id]: { [property number]: value } } } }.
// Each carries its number as an annotation, so that what the two branches add is never the same.
function schemaOf(state, earlier = {}) {
  const renamed = (was, now) => (was !== undefined && was !== now ? `@rename_from("${was}")` : "");
  const typeText = ([type, { name, properties }]) => {
    const lines = entries(properties).map(
      ([n, is]) => `${is}: I32? @number("${n}") ${renamed(earlier[type]?.properties[n], is)}`,
    );
    return `node ${name} @number("${type}") ${renamed(earlier[type]?.name, name)} { key: String @key ${lines.join(" ")} }`;
  };
  return entries(state).map(typeText).join("\n");
}

const namesOf = (state) =>
  fromEntries(entries(state).flatMap(([type, { name, properties }]) => [[type, name], ...entries(properties)]));
const covers = (whole, part, base) => keys({ ...base, ...part }).every((n) => [base[n], whole[n]].includes(part[n]));
const seenAs = ({ properties }, row) => row && fromEntries(keys(properties).map((n) => [n, row[n] ?? null]));
const imageOf = (type, key) =>
  type?.rows[key] && {
    key,
    ...fromEntries(entries(type.properties).map(([n, is]) => [is, type.rows[key][n] ?? null])),
  };
const sortKey = ([name, id, op, before = {}]) => `${name} ${id} ${op} ${entries(before).sort()}`;
const sorted = (all) => all.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
const tuplesOf = (changes) =>
  sorted(
    changes
      .map((change) => JSON.parse(change))
      .map(({ type, id, op, before, after }) => [type.name, id, op, before?.properties, after?.properties]),
  );

function changesBetween(from, to) {
  const changes = [];
  for (const [number, type] of entries({ ...from, ...to })) {
    for (const id of IDS) {
      const [before, after] = [from, to].map((state) => state[number]?.rows[id]);
      if (isDeepStrictEqual(seenAs(type, before), seenAs(type, after))) continue;
      const op = before && after ? "update" : before ? "delete" : "insert";
      changes.push([type.name, id, op, imageOf(from[number], id), imageOf(to[number], id)]);
    }
  }
  return sorted(changes);
}

/** Undefined when the merge must be refused. */
function mergeOf(base, source, target) {
  const [atBase, atSource, atTarget] = [base, source, target].map(namesOf);
  const targetDecides = covers(atTarget, atSource, atBase);
  if (!targetDecides && !covers(atSource, atTarget, atBase)) return undefined;
  const merged = structuredClone(targetDecides ? target : source);
  for (const [number, type] of entries(merged)) {
    for (const id of IDS) {
      const [was, theirs, ours] = [base, source, target].map((state) => seenAs(type, state[number]?.rows[id]));
      const keeps = isDeepStrictEqual(was, theirs) || isDeepStrictEqual(theirs, ours);
      if (!keeps && !isDeepStrictEqual(was, ours)) return undefined;
      type.rows[id] = keeps ? ours : theirs;
    }
  }
  return merged;
}

const typeIds = new WeakMap();

/** A consumer with a table for each type name, which applies a block as the manual says. */
function consume(tables, { schema = [], changes }) {
  const rowsOf = (name) => values(tables[name] ?? {});
  const of = (kind) => schema.filter((step) => step.kind === kind);
  for (const { name } of of("drop_type")) remove(tables, name);
  const moved = of("rename_type").map(({ from, to }) => [to, tables[from] ?? {}]);
  for (const { from } of of("rename_type")) remove(tables, from);
  Object.assign(tables, fromEntries(moved));
  for (const step of of("drop_property")) for (const row of rowsOf(step.type_name)) remove(row, step.property_name);
  const renames = of("rename_property").flatMap(({ type_name, from, to }) =>
    rowsOf(type_name).map((row) => ({ row, from, to, value: row[from] })),
  );
  for (const { row, from } of renames) remove(row, from);
  for (const { row, to, value } of renames) row[to] = value;
  for (const step of of("add_property")) for (const row of rowsOf(step.type_name)) row[step.property_name] = null;
  for (const { type, id, after } of changes.map((change) => JSON.parse(change))) {
    const table = (tables[type.name] ??= {});
    if (after) typeIds.set((table[id] = after.properties), type.id);
    else if (typeIds.get(table[id]) === type.id) remove(table, id);
  }
}

it.each(seeds(4))("exports, blocks and diffs equal the model's (seed %i)", async (seed) => {
  const { below, chance, pick, subset } = seeded(seed);
  let numbers = 2;
  const first = { 0: { name: "A", properties: { 1: "p", 2: "q" }, rows: {} } };
  const graph = await newGraph(schemaOf(first));
  const root = (await graph.createBranch({ name: "draft" })).from_commit_id;
  const [heads, states] = [{ main: root, draft: root }, new Map([[root, first]])];

  function reshape(state) {
    const [number, type] = pick(entries(state));
    const free = (names, taken) => pick(names.filter((name) => !taken.includes(name)));
    const typeName = free(
      TYPES,
      values(state).map(({ name }) => name),
    );
    const [name, property] = [free(PROPERTIES, values(type.properties)), pick(keys(type.properties))];
    const add = () => name && (type.properties[++numbers] = name);
    const drop = () => [type.properties, ...values(type.rows)].forEach((held) => held && remove(held, property));
    pick([
      ...[add, add, drop, drop],
      () => name && property && (type.properties[property] = name),
      () => typeName && (type.name = typeName),
      () => typeName && (state[++numbers] = { name: typeName, properties: { [++numbers]: "p" }, rows: {} }),
      () => keys(state).length > 1 && remove(state, number),
    ])();
  }

  function edit(state) {
    const type = pick(values(state));
    return [...new Set([pick(IDS), pick(IDS)])].map((key) => {
      if (chance(0.15)) return remove(type.rows, key) && { type: type.name, id: key, op: "delete" };
      type.rows[key] ??= {};
      for (const n of subset(keys(type.properties))) type.rows[key][n] = pick([null, 1, 2, 3]);
      return { type: type.name, data: imageOf(type, key) };
    });
  }

  for (let step = 0; step < 45; step++) {
    const [branch, other] = chance(0.5) ? BRANCHES : BRANCHES.toReversed();
    const was = states.get(heads[branch]);
    let state = structuredClone(was);
    const action = below(20);
    if (action < 9) await put(graph, edit(state), "merge", { branch });
    else if (action < 14) {
      reshape(state);
      await graph.applySchema({ schema_source: schemaOf(state, was), branch, allow_data_loss: chance(0.15) });
    } else if (action < 15) await optimize(graph.store, undefined, branch);
    else {
      const pair = { source: other, target: branch };
      const base = states.get((await graph.mergeBase(pair)).merge_base.graph_commit_id);
      const expected = mergeOf(base, states.get(heads[other]), was);
      const error = await graph.merge(pair).then(
        () => undefined,
        (refused) => refused,
      );
      const dropsType = expected && keys(base).some((number) => !(number in expected));
      if (expected === undefined) expect(error?.code).toBe("conflict");
      else if (error && !(dropsType && /which the other branch dropped/.test(error.message))) throw error;
      if (error === undefined) state = expected;
      else {
        await graph.deleteBranch("draft");
        heads.draft = (await graph.createBranch({ name: "draft" })).from_commit_id;
        continue;
      }
    }
    heads[branch] = (await graph.source.head(branch)).commit.id;
    states.set(heads[branch], state);
  }

  const cold = await reopen(graph.uri);
  for (const branch of BRANCHES) {
    const tables = {};
    const { blocks } = await readFeed((page) => cold.poll(page), { start: "beginning", branch, limit: 3, ...EMIT });
    for (const block of blocks) {
      const [from, to] = [block.cause.parent_commit_id, block.cause.graph_commit_id].map((id) => states.get(id));
      expect(tuplesOf(block.changes)).toEqual(changesBetween(from, to));
      consume(tables, block);
      const held = entries(tables).flatMap(([name, rows]) =>
        entries(rows).map(([id, row]) => [name, id, "insert", undefined, row]),
      );
      expect(sorted(held)).toEqual(changesBetween({}, to));
    }
    const records = linesOf(await textOf(await cold.export({ branch }))).map((line) => JSON.parse(line));
    expect(records).toEqual(
      changesBetween({}, states.get(heads[branch])).map(([type, id, , , row]) => ({
        type,
        id,
        data: fromEntries(entries(row).filter(([, value]) => value !== null)),
      })),
    );
  }
  for (let count = 0; count < 80; count++) {
    const [from, to] = [pick([...states.keys()]), pick([...states.keys()])];
    const { changes } = await cold.diff({ from, to, ...EMIT });
    expect(tuplesOf(changes)).toEqual(changesBetween(states.get(from), states.get(to)));
  }
});
