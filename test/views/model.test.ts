/** Views held against a plain model, on histories in which properties and types are renamed. */
import { describe, expect, it } from "vitest";
import { newGraph, put } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { linesOf, readFeed, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { arrowTable, newTable, range } from "../support/tables.js";

/** The model knows each property by its first name. */
const SLOTS = ["n", "tag", "note"];
const VALUES = { n: [null, 0, 1, 2, 3], tag: [null, "red", "rose", "blue"], note: [null, "x", "y"] };
const IDS = range(12).map((number) => `k${number}`);

/** A function from the present names to the condition's text, and its meaning in three-valued logic. */
function randomCondition(random, depth = 2) {
  if (depth > 0 && random.chance(0.6)) {
    const [a, b] = [randomCondition(random, depth - 1), randomCondition(random, depth - 1)];
    const either = (x, y, decisive) =>
      x === decisive || y === decisive ? decisive : x === null || y === null ? null : !decisive;
    return random.pick([
      { text: (names) => `not (${a.text(names)})`, holds: (row) => (a.holds(row) === null ? null : !a.holds(row)) },
      {
        text: (names) => `(${a.text(names)} or ${b.text(names)})`,
        holds: (row) => either(a.holds(row), b.holds(row), true),
      },
      {
        text: (names) => `(${a.text(names)} and ${b.text(names)})`,
        holds: (row) => either(a.holds(row), b.holds(row), false),
      },
    ]);
  }
  const [slot, rest, test] = random.pick([
    ["n", "> 1", (n) => n > 1],
    ["n", "<= 2", (n) => n <= 2],
    ["n", "in [0, 3]", (n) => n === 0 || n === 3],
    ["tag", '!= "red"', (tag) => tag !== "red"],
    ["tag", 'starts_with "r"', (tag) => tag[0] === "r"],
    ["tag", 'contains "e"', (tag) => tag.includes("e")],
    ["note", "is null"],
  ]);
  const holds = (row) => (test === undefined ? row[slot] === null : row[slot] === null ? null : test(row[slot]));
  return { text: (names) => `${names[slot]} ${rest}`, holds };
}

function randomView(random) {
  const condition = random.chance(0.8) ? randomCondition(random) : undefined;
  const [included, excluded] = [
    random.chance(0.5) ? [random.pick(SLOTS)] : undefined,
    random.chance(0.3) ? [random.pick(SLOTS)] : [],
  ];
  const [ids, isBare] = [random.chance(0.3) ? [...random.subset(IDS), "absent"] : undefined, random.chance(0.5)];
  const shown = (included ?? SLOTS).filter((slot) => !excluded.includes(slot));
  return {
    request: (names) => {
      const qualified = (slots) => slots?.map((slot) => (isBare ? "" : `${names.type}.`) + names[slot]);
      const where = condition && [(isBare ? "" : `${names.type}: `) + condition.text(names)];
      return { id: ids, where, include: qualified(included), exclude: qualified(excluded) };
    },
    rows: ({ rows, names }) =>
      new Map(
        [...rows]
          .filter(
            ([id, row]) => (ids?.includes(id) ?? true) && (condition === undefined || condition.holds(row) === true),
          )
          .map(([id, row]) => [id, { key: id, ...Object.fromEntries(shown.map((slot) => [names[slot], row[slot]])) }]),
      ),
  };
}

const named = (names, id, row) => ({ key: id, ...Object.fromEntries(SLOTS.map((slot) => [names[slot], row[slot]])) });

async function graphOwner(names) {
  const schemaOf = (now, was) => {
    const from = (slot) => (now[slot] === was[slot] ? "" : `@rename_from("${was[slot]}")`);
    const properties = SLOTS.map((slot) => `${now[slot]}: ${slot === "n" ? "I32" : "String"}? ${from(slot)}`);
    return `node ${now.type} ${from("type")} { key: String @key  ${properties.join("  ")} }`;
  };
  const source = await newGraph(schemaOf(names, names));
  return {
    source,
    renames: ["type", ...SLOTS],
    rename: (was, now) => source.applySchema({ schema_source: schemaOf(now, was) }),
    upsert: (now, rows) =>
      put(
        source,
        rows.map(([id, row]) => ({ type: now.type, data: named(now, id, row) })),
      ),
    remove: (now, id) => put(source, [{ type: now.type, id, op: "delete" }]),
    tidy: async () => undefined,
  };
}

async function tableOwner(names) {
  const columnsOf = (now) => ({ key: "text", [now.n]: "int", [now.tag]: "text", [now.note]: "text" });
  const { owner, open } = await newTable([], columnsOf(names), { name: names.type });
  const merge = () => owner.mergeInsert("key").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  return {
    source: await open({ key: ["key"] }),
    renames: SLOTS,
    rename: (was, now) =>
      owner.alterColumns(
        SLOTS.filter((slot) => was[slot] !== now[slot]).map((slot) => ({ path: was[slot], rename: now[slot] })),
      ),
    upsert: (now, rows) =>
      merge().execute(
        arrowTable(
          columnsOf(now),
          rows.map(([id, row]) => named(now, id, row)),
        ),
      ),
    remove: (_, id) => owner.delete(`key = '${id}'`),
    tidy: () => owner.optimize(),
  };
}

const withoutNulls = (row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null));
const lean = (rows) => new Map([...rows].map(([id, row]) => [id, withoutNulls(row)]));
const recordsIn = async (pieces) =>
  new Map(
    linesOf(await textOf(pieces))
      .map((line) => JSON.parse(line))
      .map(({ id, data }) => [id, withoutNulls(data)]),
  );

/** It insists that each change starts from what the copy holds, and is a change. */
function apply(copy, { schema = [], changes }) {
  const renames = new Map(schema.flatMap((step) => (step.kind === "rename_property" ? [[step.from, step.to]] : [])));
  const renamed = (row) =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [renames.get(name) ?? name, value]));
  for (const [id, row] of copy) copy.set(id, renamed(row));
  for (const { id, op, before, after } of changes.map((change) => JSON.parse(change))) {
    const [was, now] = [before && renamed(withoutNulls(before.properties)), after && withoutNulls(after.properties)];
    expect([op, was], id).toEqual([!before ? "insert" : after ? "update" : "delete", copy.get(id)]);
    expect(now, id).not.toEqual(was);
    if (now) copy.set(id, now);
    else copy.delete(id);
  }
  return copy;
}

describe.each([
  ["a graph", graphOwner],
  ["a table", tableOwner],
])("a view of %s", (_, newOwner) => {
  it.each(seeds(sized(3, 25)))(
    "has, as a baseline and its feed, the model's rows at every commit (seed %i)",
    async (seed) => {
      const random = seeded(seed);
      let now = { names: { type: "Item", n: "n", tag: "tag", note: "note" }, rows: new Map() };
      const owner = await newOwner(now.names);
      const { source } = owner;
      const headId = async () => (await source.commits({ limit: 1 })).head_commit_id;
      const states = new Map([[await headId(), now]]);
      const read = (request) =>
        readFeed((page) => source.poll(page), { ...request, schema_changes: "emit", limit: 1 + random.below(6) });

      const readers = [];
      for (const step of range(24)) {
        if (step % 4 === 1) {
          const view = randomView(random);
          const request = view.request(now.names);
          const { records, handshake } = await source.baseline(request);
          readers.push({ view, request, copy: await recordsIn(records), cursor: handshake().resume_cursor });
        }
        const rows = new Map(now.rows);
        const move = random.below(10);
        if (move < 2) {
          const slot = random.pick(owner.renames);
          const names = { ...now.names, [slot]: slot === "type" ? `Item${step}` : `${slot}${step}` };
          await owner.rename(now.names, names);
          now = { names, rows };
        } else if (move < 4 && rows.size > 0) {
          const id = random.pick([...rows.keys()]);
          rows.delete(id);
          await owner.remove(now.names, id);
        } else {
          const edit = (id) =>
            Object.fromEntries(
              SLOTS.map((slot) => [
                slot,
                rows.has(id) && random.chance(0.6) ? rows.get(id)[slot] : random.pick(VALUES[slot]),
              ]),
            );
          const edits = [IDS[0], ...random.subset(IDS.slice(1))].map((id) => [id, edit(id)]);
          for (const [id, row] of edits) rows.set(id, row);
          await owner.upsert(now.names, edits);
        }
        now = { ...now, rows };
        states.set(await headId(), now);
        if (random.chance(0.15)) await owner.tidy();

        for (const reader of readers) {
          const { blocks, cursor } = await read({ ...reader.request, cursor: reader.cursor });
          for (const block of blocks) apply(reader.copy, block);
          reader.cursor = cursor;
          expect(reader.copy, JSON.stringify(reader.request)).toEqual(lean(reader.view.rows(now)));
        }
      }

      // A reader without a cursor uses today's names, also for the past.
      const commits = [...states.keys()];
      for (const { view } of readers) {
        const request = view.request(now.names);
        expect(await recordsIn(await source.export(request))).toEqual(lean(view.rows(now)));
        const copy = new Map();
        for (const block of (await read({ ...request, start: "beginning" })).blocks) {
          const state = states.get(block.cause.graph_commit_id);
          apply(copy, block);
          if (state) expect(copy, JSON.stringify(request)).toEqual(lean(view.rows(state)));
        }
        const [from, to] = [random.pick(commits), random.pick(commits)];
        const diff = await source.diff({ ...request, from, to, schema_changes: "emit" });
        expect(apply(lean(view.rows(states.get(from))), diff), JSON.stringify(request)).toEqual(
          lean(view.rows(states.get(to))),
        );
      }

      const id = random.pick(IDS);
      const changing = commits.filter(
        (commit, at) =>
          at > 0 &&
          JSON.stringify(states.get(commit).rows.get(id)) !== JSON.stringify(states.get(commits[at - 1]).rows.get(id)),
      );
      const listed = await source.commits({ type: [now.names.type], id: [id] });
      expect(listed.commits.map((commit) => commit.graph_commit_id)).toEqual(changing.reverse());
    },
  );
});
