/**
 * Random histories with many crossing merges, against an oracle that knows of no merge base. It knows only which edits
 * each branch has seen, and which edits each edit had seen.
 */
import { expect, it } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { linesOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";

const BRANCHES = ["main", "b1", "b2", "b3"];
const EMIT = { schema_changes: "emit" };
const { entries, fromEntries, keys, values } = Object;
const remove = Reflect.deleteProperty;

// A name is a letter that says what it is, then digits that renames change. Two branches can add the same letter.
// A state is { [type name]: { properties: [name], rows: { [id]: { from?, to?, w, [property name]: w } } } }, where w
// is the number of the write.
const letter = (name) => name[0];
const isEdge = (name) => "EF".includes(letter(name));
const nameIn = (names, wanted) => names.find((name) => letter(name) === wanted);

function schemaText(state, renamed = {}) {
  const from = (name) => (renamed[name] ? `@rename_from("${renamed[name]}")` : "");
  const node = nameIn(keys(state), "A");
  const typeText = ([name, { properties }]) => {
    const body = `w: I32 ${properties.map((property) => `${property}: I32? ${from(property)}`).join(" ")}`;
    return isEdge(name)
      ? `edge ${name}: ${node} -> ${node} ${from(name)} { ${body} @key(@src, @dst) }`
      : `node ${name} ${from(name)} { key: String @key ${body} }`;
  };
  return entries(state).map(typeText).join("\n");
}

const rowOf = (cells) => fromEntries(entries(cells).filter(([name, value]) => value != null && name !== "key"));

async function read(graph, branch) {
  const { pins } = (await graph.source.head(branch)).commit;
  const optional = ({ properties }) => properties.flatMap(({ name, required }) => (required ? [] : name)).sort();
  const state = fromEntries(pins.map(({ type }) => [type.name, { properties: optional(type), rows: {} }]));
  for (const line of linesOf(await textOf(await graph.export({ branch })))) {
    const { type, edge, id, from, to, data } = JSON.parse(line);
    state[type ?? edge].rows[id] = rowOf({ from, to, ...data });
  }
  return state;
}

/** What edits are about, and what each is now: a name for a type or a property, and a write's number for a row. */
function subjectsOf(state) {
  return fromEntries(
    entries(state).flatMap(([name, { properties, rows }]) => [
      [letter(name), name],
      ...properties.map((property) => [`${letter(name)}.${letter(property)}`, property]),
      ...entries(rows).map(([id, { w }]) => [`${letter(name)}/${id}`, w]),
    ]),
  );
}

/** A consumer that applies a block or a diff as the manual says, and insists on exact before images. */
function consume(before, { schema = [], changes }) {
  const state = structuredClone(before);
  const of = (kind) => schema.filter((step) => step.kind === kind);
  const move = (holder, from, to) => {
    if (from in holder && to !== undefined) holder[to] = holder[from];
    remove(holder, from);
  };
  const dropped = fromEntries(of("drop_type").map(({ name }) => [name, state[name].rows]));
  for (const name of keys(dropped)) remove(state, name);
  for (const { from, to } of of("rename_type")) move(state, from, to);
  for (const { name } of of("add_type")) state[name] = { rows: {} };
  const old = structuredClone(state);
  for (const { type_name, property_name, from = property_name, to } of [
    ...of("drop_property"),
    ...of("rename_property"),
  ])
    for (const row of values(state[type_name].rows)) move(row, from, to);
  for (const change of changes.map((text) => JSON.parse(text))) {
    const { type, id } = change;
    const [was, is] = [change.before, change.after].map((one) => one && rowOf({ ...one.endpoints, ...one.properties }));
    const leaves = is === undefined && dropped[type.name]?.[id] !== undefined;
    expect(was).toEqual((leaves ? dropped[type.name] : old[type.name].rows)[id]);
    if (is === undefined) remove(leaves ? dropped[type.name] : state[type.name].rows, id);
    else {
      expect(is).not.toEqual(state[type.name].rows[id]);
      state[type.name].rows[id] = is;
    }
  }
  expect(values(dropped).flatMap(keys)).toEqual([]);
  return rowsOf(state);
}

const rowsOf = (state) => fromEntries(entries(state).map(([name, { rows }]) => [name, rows]));

async function wholeOf(readPage) {
  const whole = await readPage(undefined);
  const changes = [...whole.changes];
  for (let page = whole; page.next_page_token; changes.push(...page.changes))
    page = await readPage(page.next_page_token);
  return { ...whole, changes };
}

const writesOf = ({ changes }) =>
  changes
    .map((text) => JSON.parse(text))
    .filter(({ before, after }) => before?.properties.w !== after?.properties.w)
    .map(({ type, id, after }) => [`${letter(type.name)}/${id}`, after?.properties.w]);

it.each(seeds(sized(3, 200)))("crossing merges keep every promise, seed %i", async (seed) => {
  const { below, chance, pick, subset } = seeded(seed);
  const reshapes = [0, 0.06, 0.15][seed % 3];
  const first = { A: { properties: ["p"], rows: {} }, E: { properties: [], rows: {} } };
  let graph = await newGraph(schemaText(first));
  let [numbers, crossings] = [0, 0];
  const written = new Map();
  const origin = entries(subjectsOf(first)).map(([subject, value]) => ({ subject, value, seen: new Set() }));
  const heads = { main: { state: first, seen: new Set(origin) } };

  /** The edits of a subject that no other edit of it has seen. */
  function latest(seen, subject) {
    const edits = [...seen].filter((edit) => edit.subject === subject);
    return edits.filter((edit) => !edits.some((later) => later.seen.has(edit)));
  }

  /** One branch dropped what another added as well, unaware of it. The order of later merges decides whether it stays. */
  function hasOpenDrop(seen) {
    const drops = [...seen].filter(({ subject, value }) => value === undefined && !subject.includes("/"));
    return drops.some((drop) => {
      const open = latest(seen, drop.subject);
      return open.includes(drop) && open.some(({ value }) => value !== undefined);
    });
  }

  async function edited(branch) {
    const { state: was, seen } = heads[branch];
    const state = await read(graph, branch);
    const [before, after] = [subjectsOf(was), subjectsOf(state)];
    const touched = keys({ ...before, ...after }).filter((subject) => before[subject] !== after[subject]);
    const edits = touched.map((subject) => ({ subject, value: after[subject], seen }));
    heads[branch] = { state, seen: new Set([...seen, ...edits]) };
  }

  async function write(branch, name) {
    const { state } = heads[branch];
    const nodes = keys(state[nameIn(keys(state), "A")].rows);
    if (isEdge(name) && nodes.length === 0) return;
    const id = isEdge(name) ? JSON.stringify([pick(nodes), pick(nodes)]) : `k${below(12)}`;
    await store(branch, name, id, ++numbers);
  }

  async function store(branch, name, id, w) {
    const { properties } = heads[branch].state[name];
    const data = { w, ...fromEntries(properties.map((property) => [property, w])) };
    const [from, to] = isEdge(name) ? JSON.parse(id) : [];
    const record = isEdge(name) ? { edge: name, from, to, data } : { type: name, data: { key: id, ...data } };
    written.set(w, properties.map(letter));
    await put(graph, [record], "merge", { branch });
    await edited(branch);
  }

  /** Makes two branches agree on an entity: by one new value where both have the same properties, or by deleting it. */
  async function settle(branches, type, id) {
    const names = branches.map((branch) => nameIn(keys(heads[branch].state), type));
    const [one, other] = branches.map((branch, at) => heads[branch].state[names[at]]?.properties.map(letter).join());
    const w = !isEdge(type) && one === other && chance(0.5) ? ++numbers : undefined;
    for (const [at, branch] of branches.entries())
      await (w === undefined ? erase(branch, names[at], id) : store(branch, names[at], id, w));
  }

  async function erase(branch, name, id) {
    if (heads[branch].state[name]?.rows[id] === undefined) return;
    await put(graph, [{ [isEdge(name) ? "edge" : "type"]: name, id, op: "delete" }], "merge", { branch });
    await edited(branch);
  }

  /** The same change on each of the branches, as far as it applies there. */
  async function reshape(branches) {
    const [kind, type, property, suffix] = [below(6), pick([..."AAEBF"]), pick([..."pq"]), ++numbers];
    const allow_data_loss = chance(0.2);
    for (const branch of branches) {
      const state = structuredClone(heads[branch].state);
      const name = nameIn(keys(state), type);
      const held = name && nameIn(state[name].properties, property);
      const others = state[name]?.properties.filter((other) => other !== held);
      const renamed = {};
      if (name === undefined) state[type] = { properties: ["p"] };
      else if (kind === 0 && "BF".includes(type)) remove(state, name);
      else if (kind === 1) {
        [renamed[type + suffix], state[type + suffix]] = [name, state[name]];
        remove(state, name);
      } else if (held === undefined) state[name].properties.push(property);
      else if (kind === 2) {
        state[name].properties = [...others, property + suffix];
        renamed[property + suffix] = held;
      } else state[name].properties = others;
      await graph.applySchema({ schema_source: schemaText(state, renamed), branch, allow_data_loss });
      await edited(branch);
    }
  }

  async function merge(source, target) {
    const [theirs, ours] = [heads[source], heads[target]];
    const seen = new Set([...ours.seen, ...theirs.seen]);
    const pair = { source, target };
    const review = await wholeOf((page_token) => graph.branchDiff({ ...pair, ...EMIT, limit: 3, page_token }));
    const dry = await graph.merge({ ...pair, dry_run: true, summary: true }).catch((error) => error);
    const proposes = chance(0.2);
    const real = await graph.merge({ ...pair, as_commit: proposes }).catch((error) => error);
    expect([real.outcome, real.message]).toEqual([dry.outcome, dry.message]);
    const bringsNothing = seen.size === ours.seen.size;
    const isOneSided = bringsNothing || seen.size === theirs.seen.size;
    const reviewed = fromEntries(writesOf(review));

    if (real instanceof Error) {
      if (real.code !== "conflict") throw real;
      if (real.details.reason === "drop_disputed") expect(hasOpenDrop(seen), real.message).toBe(true);
      else if (isOneSided && real.details.merge_conflicts === undefined) throw real;
      const common = new Set([...ours.seen].filter((edit) => theirs.seen.has(edit)));
      for (const { kind, type_name, entity_id, message } of real.details.merge_conflicts ?? []) {
        const subject = `${letter(type_name)}/${entity_id}`;
        // Rival edits that both sides have seen set the bases against each other, even if one side has edited it since.
        const rivals = latest(message.includes("merge bases disagree") ? common : seen, subject);
        if (kind === "orphan_edge") expect(isOneSided, real.message).toBe(false);
        else expect(Math.max(rivals.length, latest(seen, subject).length), real.message).toBeGreaterThan(1);
        await settle([source, target], letter(type_name), entity_id);
      }
      if (real.details.merge_conflicts !== undefined) return merge(source, target);
      const lost = source === "main" ? target : source;
      await graph.deleteBranch(lost);
      return void remove(heads, lost);
    }

    if (proposes && real.commit) await graph.publishCommit(real.commit.graph_commit_id);
    const state = await read(graph, target);
    heads[target] = { state, seen };
    const now = subjectsOf(state);
    if (bringsNothing) {
      expect([state, review.changes]).toEqual([ours.state, []]);
      // A base may still have an addition that both sides have lost to its twin's drop.
      const steps = review.schema?.filter(({ kind }) => !(kind.startsWith("drop_") && hasOpenDrop(seen)));
      expect(steps ?? []).toEqual([]);
    }
    for (const subject of new Set([...seen].map((edit) => edit.subject)))
      if (letter(subject) in now || subject.length === 1)
        expect(
          latest(seen, subject).map(({ value }) => value),
          subject,
        ).toContain(now[subject]);
    for (const [name, { properties, rows }] of entries(state))
      for (const row of values(rows)) for (const property of properties) checkCell(seen, name, property, row);

    if (real.commit === null) return;
    const block = await graph.commitChanges(real.commit.graph_commit_id, EMIT);
    expect(consume(ours.state, block)).toEqual(rowsOf(state));
    const kept = block.changes.filter((text) => !block.schema?.some((step) => dropsTypeOf(step, text)));
    expect(dry.summary.reduce((sum, one) => sum + one.inserted + one.updated + one.deleted, 0)).toBe(
      block.changes.length,
    );
    for (const [subject, w] of writesOf({ changes: kept })) expect(entries(reviewed)).toContainEqual([subject, w]);
    for (const [subject, w] of entries(reviewed))
      if (w !== undefined && letter(subject) in now) expect(now[subject]).toBe(w);
  }

  /** A value stays until its property is dropped, and does not outlive a drop that has seen it. */
  function checkCell(seen, name, property, row) {
    const subject = `${letter(name)}.${letter(property)}`;
    const drops = [...seen].filter((edit) => edit.subject === subject && edit.value === undefined);
    const value = written.get(row.w).includes(letter(property)) ? row.w : undefined;
    const erased = drops.some((drop) => [...drop.seen].some((edit) => edit.value === row.w));
    expect(erased ? [undefined] : drops.length === 0 ? [value] : [value, undefined]).toContain(row[property]);
  }

  async function fork(name, from) {
    await graph.createBranch({ name, from });
    heads[name] = heads[from];
  }

  /** Each branch receives what the others had before any of them received anything. */
  async function cross(branches) {
    for (const branch of branches) await fork(`was-${branch}`, branch);
    for (const target of branches)
      for (const source of branches)
        if (source !== target && heads[target] && heads[`was-${source}`]) await merge(`was-${source}`, target);
    for (const name of branches.map((branch) => `was-${branch}`))
      if (heads[name] && remove(heads, name)) await graph.deleteBranch(name);
    crossings++;
  }

  for (let step = 0; step < 70; step++) {
    for (const name of BRANCHES) if (!heads[name]) await fork(name, pick(keys(heads)));
    const branch = pick(BRANCHES);
    const other = pick(BRANCHES.filter((name) => name !== branch));
    const name = pick(keys(heads[branch].state));
    const action = below(20);
    if (chance(reshapes)) await reshape(chance(0.5) ? [branch] : [branch, other]);
    else if (action < 6) await write(branch, name);
    else if (action < 9) await erase(branch, name, pick(keys(heads[branch].state[name].rows)));
    else if (action < 14) await merge(other, branch);
    else if (action < 17) await cross([...new Set([branch, other, ...subset(BRANCHES).slice(0, 1)])]);
    else if (action < 18) await optimize(graph.store, undefined, branch);
    else if (action < 19) {
      for (let pass = 0; pass < 2; pass++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
      graph = await reopen(graph.uri);
    } else {
      const diff = await wholeOf((page_token) =>
        graph.diff({ from: branch, to: other, ...EMIT, limit: 3, page_token }),
      );
      expect(consume(heads[branch].state, diff)).toEqual(rowsOf(heads[other].state));
    }
  }
  expect(crossings).toBeGreaterThan(0);
  expect((await check(graph.store)).problems).toEqual([]);
});

function dropsTypeOf(step, text) {
  const { type, op } = JSON.parse(text);
  return step.kind === "drop_type" && step.name === type.name && op === "delete";
}
