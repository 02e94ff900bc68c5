/** Random histories through each Lance client, against plain maps: the fast path, the fallback and the model agree. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { byUtf8, seeded, seeds } from "../support/random.js";
import { linesOf, textOf } from "../support/replay.js";
import { oneTestIn, sized } from "../support/sample.js";
import { feedOf, lancedb, range, slowly } from "../support/tables.js";
import { nodeOwner, pythonOwner } from "./owners.js";

const itOnSample = oneTestIn(3);

const STEPS = 40;
const IDS = range(30);
const VALUES = {
  int: [1, 2, null],
  long: [1, 2, null],
  text: ["", "x", null],
  vec: [
    [0, 0.5],
    [1, 0.5],
  ],
};

/** Picks an operation that fits the state, and says what the state becomes. A state is `{columns, rows}`. */
function nextStep(random, { columns, rows }, states, counter, oldWriter) {
  const row = (id, of = columns) =>
    Object.fromEntries(
      Object.entries(of).map(([name, type]) => [name, name === "id" ? id : random.pick(VALUES[type])]),
    );
  const some = (ids) => ids.filter(() => random.chance(0.25));
  const present = rows.map(({ id }) => id);
  const absent = IDS.filter((id) => !present.includes(id));
  const among = (ids) => `id IN (${[-1, ...ids]})`;
  const others = Object.keys(columns).filter((name) => name !== "id");
  const name = random.pick(others);
  const fresh = `c${counter}`;
  const renamed = (object, to) =>
    Object.fromEntries(
      Object.entries(object).flatMap(([key, value]) => (key !== name ? [[key, value]] : to ? [[to, value]] : [])),
    );
  const step = (operation, given, after, steps = []) => ({
    operation,
    given,
    after: { columns, rows, ...after },
    steps,
  });

  const choices = {
    append() {
      const added = some(absent).map((id) => row(id));
      return added.length > 0 && step("append", { columns, rows: added }, { rows: [...rows, ...added] });
    },
    update() {
      const [ids, value] = [some(present), random.pick(VALUES[columns[name]].slice(0, 2))];
      const values = { [name]: columns[name] === "text" ? `'${value}'` : String(value) };
      const after = rows.map((old) => (ids.includes(old.id) ? { ...old, [name]: value } : old));
      return columns[name] !== "vec" && step("update", { where: among(ids), values }, { rows: after });
    },
    rekey() {
      const [from, to] = [random.pick(present), random.pick(absent)];
      const after = rows.map((old) => (old.id === from ? { ...old, id: to } : old));
      return (
        from !== undefined &&
        to !== undefined &&
        step("update", { where: among([from]), values: { id: String(to) } }, { rows: after })
      );
    },
    delete() {
      const ids = some(present);
      return step("delete", { where: among(ids) }, { rows: rows.filter(({ id }) => !ids.includes(id)) });
    },
    upsert() {
      const given = some(IDS).map((id) => row(id));
      const deletes = random.chance(0.5) ? some(present) : [];
      const kept = rows.filter(({ id }) => !deletes.includes(id) && !given.some((other) => other.id === id));
      const request = { columns, rows: given, inserts: true, deletes: deletes.length > 0 ? among(deletes) : undefined };
      return given.length > 0 && step("upsert", request, { rows: [...kept, ...given] });
    },
    partialUpsert() {
      const part = { id: "int", [name]: columns[name] };
      // The old pylance stores a null of a partial upsert as zero.
      const given = some(present)
        .map((id) => row(id, part))
        .filter((one) => !oldWriter || one[name] !== null);
      const after = rows.map((old) => ({ ...old, ...given.find(({ id }) => id === old.id) }));
      return (
        given.length > 0 &&
        others.length > 1 &&
        step("upsert", { columns: part, rows: given, inserts: false, partial: true }, { rows: after })
      );
    },
    overwrite() {
      const reordered = random.chance(0.5) ? columns : Object.fromEntries(Object.entries(columns).reverse());
      const given = [
        ...rows.map((old) => (random.chance(0.8) ? old : row(old.id))),
        ...some(absent).map((id) => row(id)),
      ];
      return (
        given.length > 0 && step("overwrite", { columns: reordered, rows: given }, { columns: reordered, rows: given })
      );
    },
    restore() {
      const [version, state] = random.pick([...states]);
      return step("restore", { version }, state, null);
    },
    compact: () => step("compact", {}, {}),
    index: () => rows.length > 0 && step("index", {}, {}),
    addColumn() {
      const fills = random.chance(0.5);
      const after = {
        columns: { ...columns, [fresh]: "int" },
        rows: rows.map((old) => ({ ...old, [fresh]: fills ? old.id % 2 : null })),
      };
      const sql = fills ? "CAST(id % 2 AS INT)" : "CAST(NULL AS INT)";
      return rows.length > 0 && step("addColumn", { name: fresh, sql }, after, [`add_property ${fresh}`]);
    },
    dropColumn: () =>
      others.length > 2 &&
      step("dropColumn", { name }, { columns: renamed(columns), rows: rows.map((old) => renamed(old)) }, [
        `drop_property ${name}`,
      ]),
    rename: () =>
      step(
        "rename",
        { name, to: fresh },
        { columns: renamed(columns, fresh), rows: rows.map((old) => renamed(old, fresh)) },
        [`rename_property ${fresh}`],
      ),
    cast: () =>
      columns[name] === "int" &&
      rows.length > 0 &&
      step("cast", { name }, { columns: { ...columns, [name]: "long" } }, [
        `drop_property ${name}`,
        `add_property ${name}`,
      ]),
  };
  const often = ["append", "update", "delete", "upsert", "partialUpsert", "compact"];
  return (
    choices[random.pick([...Object.keys(choices), ...often])]() ||
    nextStep(random, { columns, rows }, states, counter, oldWriter)
  );
}

/** A consumer: the steps and the changes must turn one state into the other, with no change that is none. */
function expectPatch(from, to, { schema = [], changes }) {
  const reshape = (row) => {
    const next = {};
    for (const [name, value] of Object.entries(row)) {
      if (schema.some(({ kind, property_name }) => kind === "drop_property" && property_name === name)) continue;
      next[schema.find((step) => step.kind === "rename_property" && step.from === name)?.to ?? name] = value;
    }
    for (const { kind, property_name } of schema) if (kind === "add_property") next[property_name] = null;
    return next;
  };
  const byId = (rows) => new Map(rows.map((row) => [String(row.id), row]));
  const [old, state] = [byId(from.rows), byId(from.rows.map(reshape))];
  const parsed = changes.map((change) => JSON.parse(change));
  for (const { id, before, after } of parsed) {
    expect(before?.properties).toEqual(old.get(id));
    expect(after?.properties).not.toEqual(state.get(id));
    if (after) state.set(id, after.properties);
    else state.delete(id);
  }
  expect(state).toEqual(byId(to.rows));
  expect(parsed.map(({ id }) => id)).toEqual([...new Set(parsed.map(({ id }) => id))].sort(byUtf8));
}

async function run(seed, db, owners, { branches = false, oldWriter = false } = {}) {
  const random = seeded(seed);
  let fallbacks = 0;
  const open = async (options = {}) => {
    const table = await LocalTable.open(db, "docs", options);
    table.source.meter = { derived: () => undefined, fellBack: () => fallbacks++ };
    return table;
  };
  let states, state, version, cursor, branch;
  const create = async () => {
    const columns = { id: "int", n: "int", text: "text", vec: "vec" };
    state = {
      columns,
      rows: random.subset(IDS).map((id) => ({ id, n: 1, text: random.pick(VALUES.text), vec: [0, 0.5] })),
    };
    version = await owners[0]("create", state);
    states = new Map([[version, state]]);
    branch = undefined;
  };
  await create();
  const live = await open();
  ({ cursor } = await feedOf(live, { start: "now" }));

  for (let counter = 0; counter < STEPS; counter++) {
    if (counter === 8) {
      rmSync(join(db, "docs.lance"), { recursive: true });
      await create();
      expect((await refusal(live.poll({ cursor }))).message).toMatch(/^change cursor rejected:/);
      ({ cursor } = await feedOf(live, { start: "now" }));
    }
    if (counter === 28 && branches) {
      const table = await (await lancedb.connect(db)).openTable("docs");
      await (await table.branches()).create((branch = "team/draft"));
      await table.delete("true");
      ({ cursor } = await feedOf(live, { branch, start: `after:v${version}` }));
    }
    const { operation, given, after, steps } = nextStep(random, state, states, counter, oldWriter);
    if (branch && ["overwrite", "restore"].includes(operation)) continue;
    const newest = await random.pick(owners)(operation, { ...given, branch });

    const feed = await feedOf(live, { branch, cursor, limit: 1 + random.below(12) });
    const where = `step ${counter}: ${operation} ${JSON.stringify(given)}`;
    expect(
      feed.blocks.map(({ cause }) => parseInt(cause.graph_commit_id.slice(1))),
      where,
    ).toEqual(range(newest - version, version + 1));
    const schema = feed.blocks.flatMap((block) => block.schema ?? []);
    expectPatch(state, after, { schema, changes: feed.changes });
    if (steps)
      expect(
        schema.map(({ kind, property_name, to }) => `${kind} ${property_name ?? to}`),
        where,
      ).toEqual(steps);
    for (; version < newest; version++) states.set(version + 1, after);
    ({ cursor } = feed);
    state = after;
  }

  const files = filesOf(db);
  const { blocks } = await feedOf(await open(), { branch, start: "beginning" });
  const slow = slowly(await open());
  for (const other of [slow, await open({ assume_unique_keys: true }), await open({ on_duplicate_key: "last" })])
    expect((await feedOf(other, { branch, start: "beginning" })).blocks).toEqual(blocks);
  const exported = linesOf(await textOf(await live.export({ branch }))).map((line) => JSON.parse(line).data);
  const present = (row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null));
  expect(exported).toEqual(state.rows.toSorted((a, b) => byUtf8(String(a.id), String(b.id))).map(present));

  for (let round = 0; round < 12; round++) {
    const ends = [random.below(blocks.length), random.below(blocks.length)];
    const [from, to] = ends.map((index) => blocks[index].cause.graph_commit_id);
    const diff = await live.diff({ from, to });
    expectPatch(states.get(ends[0] + 1), states.get(ends[1] + 1), diff);
    expect(await slow.diff({ from, to })).toEqual(diff);
  }
  expect(filesOf(db)).toEqual(files);
  expect(fallbacks).toBe(0);
}

function histories(name, ownersAt, options?) {
  itOnSample.each(seeds(sized(1, 2)))(`${name}, seed %i`, (seed) => {
    const db = tempFolder();
    return run(seed * 1000 + name.length, db, ownersAt(db), options);
  });
}

histories("written by Node", (db) => [nodeOwner(db)], { branches: true });
histories("written by Node with stable row ids and old manifest names", (db) => [
  nodeOwner(db, { stable: true, oldNames: true }),
]);

describeWithPylance("a table", () => {
  const [current, old] = [pylance("current"), pylance("old")];
  histories("written by pylance", (db) => [pythonOwner(current, db)], { branches: true });
  histories("written by pylance with stable row ids", (db) => [
    pythonOwner(current, db, { enable_stable_row_ids: true }),
  ]);
  histories("written by an old pylance", (db) => [pythonOwner(old, db)], { oldWriter: true });
  histories("written by both clients in turn", (db) => [
    pythonOwner(current, db, { data_storage_version: "2.0" }),
    nodeOwner(db),
  ]);
});
