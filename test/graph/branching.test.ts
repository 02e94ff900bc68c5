/** Random branching, merging in both directions and deleting, against plain maps and git's recursive merge. */
import { expect, it } from "vitest";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";

const TYPES = ["A", "B"];
const NAMES = ["main", "x", "y", "team/z"];

function distancesFrom(commits, head) {
  const distances = new Map([[head, 0]]);
  for (const [id, distance] of distances)
    for (const parent of commits.get(id).parents) if (!distances.has(parent)) distances.set(parent, distance + 1);
  return distances;
}

/** The common ancestors that lie behind no other, oldest first. */
function basesOf(commits, ones, other) {
  const reached = distancesFrom(commits, other);
  const common = [...new Set(ones.flatMap((one) => [...distancesFrom(commits, one).keys()]))].filter((id) =>
    reached.has(id),
  );
  const behind = new Set(common.flatMap((id) => commits.get(id).parents));
  return common
    .filter((id) => !behind.has(id))
    .sort((p, q) => commits.get(p).generation - commits.get(q).generation || (p < q ? -1 : 1));
}

function namedBase(commits, one, other) {
  const [a, b] = [distancesFrom(commits, one), distancesFrom(commits, other)];
  const sum = (id) => a.get(id) + b.get(id);
  return basesOf(commits, [one], other).sort(
    (p, q) => sum(p) - sum(q) || commits.get(q).generation - commits.get(p).generation || (p < q ? -1 : 1),
  )[0];
}

/** The rows of the bases merged with each other. A conflict leaves text that lists its values, as git's markers do. */
function mergedRows(commits, bases) {
  const last = commits.get(bases.at(-1)).rows;
  if (bases.length === 1) return last;
  const rows = new Map(mergedRows(commits, bases.slice(0, -1)));
  const older = mergedRows(commits, basesOf(commits, bases.slice(0, -1), bases.at(-1)));
  for (const key of new Set([...rows.keys(), ...last.keys()])) {
    const [was, ours, theirs] = [older, rows, last].map((side) => side.get(key));
    if (theirs === ours || theirs === was) continue;
    const marked = [...new Set(`${ours}|${theirs}`.split("|"))].sort().join("|");
    if (ours === was && theirs === undefined) rows.delete(key);
    else rows.set(key, ours === was ? theirs : marked);
  }
  return rows;
}

const entities = (rows) =>
  new Map([...rows].map(([key, n]) => [`node/${key}`, { data: { key: key.split("/")[1], n: `#${n}` } }]));

it.each(seeds(3))("every merge, diff and feed agrees with the model, seed %i", async (seed) => {
  const random = seeded(seed);
  let graph = await newGraph(TYPES.map((type) => `node ${type} { key: String @key  n: I32 }`).join("\n"));
  const first = (await graph.commits({})).head_commit_id;
  const commits = new Map([[first, { parents: [], generation: 0, rows: new Map() }]]);
  const heads = new Map([["main", first]]);
  const record = (branch, id, parents, rows) => {
    commits.set(id, {
      parents,
      rows,
      generation: 1 + Math.max(...parents.map((parent) => commits.get(parent).generation)),
    });
    heads.set(branch, id);
  };
  const outcomes = new Set();

  for (let step = 0; step < 150; step++) {
    if (random.chance(0.1)) graph = await reopen(graph.uri);
    const [name, branch] = [random.pick(NAMES), random.pick([...heads.keys()])];
    if (!heads.has(name)) {
      const from_commit = random.chance(0.3) ? random.pick([...commits.keys()]) : undefined;
      await graph.createBranch(from_commit ? { name, from_commit } : { name, from: branch });
      heads.set(name, from_commit ?? heads.get(branch));
    } else if (name === branch || random.chance(0.35)) {
      const [type, id, n] = [random.pick(TYPES), `k${random.below(9)}`, random.below(4)];
      const rows = new Map(commits.get(heads.get(branch)).rows);
      if (n === 0) rows.delete(`${type}/${id}`);
      else rows.set(`${type}/${id}`, n);
      const made = await put(graph, [n === 0 ? { type, id, op: "delete" } : { type, data: { key: id, n } }], "merge", {
        branch,
      });
      record(branch, made, [heads.get(branch)], rows);
    } else {
      const baseId = namedBase(commits, heads.get(name), heads.get(branch));
      const request = { source: name, target: branch };
      expect((await graph.mergeBase(request)).merge_base.graph_commit_id).toBe(baseId);
      const base = mergedRows(commits, basesOf(commits, [heads.get(name)], heads.get(branch)));
      const [source, target] = [name, branch].map((side) => commits.get(heads.get(side)).rows);
      const reviewed = [...base].map(([key, n]) => [key, typeof n === "string" ? target.get(key) : n]);
      expect(
        replay(
          entities(reviewed.filter(([, n]) => n !== undefined)),
          (await graph.branchDiff(request)).changes.map(parseExact),
        ),
      ).toEqual(entities(source));

      const taken = [...new Set([...base.keys(), ...source.keys()])].filter((key) => source.get(key) !== base.get(key));
      const clashing = taken.filter((key) => ![base.get(key), source.get(key)].includes(target.get(key)));
      if (clashing.length > 0) {
        const { merge_conflicts } = (await refusal(graph.merge(request))).details;
        expect(merge_conflicts.map(({ type_name, entity_id }) => `${type_name}/${entity_id}`).sort()).toEqual(
          clashing.sort(),
        );
        outcomes.add("conflict");
        if (name !== "main" && heads.delete(name)) await graph.deleteBranch(name);
        continue;
      }
      const { outcome, commit } = await graph.merge(request);
      outcomes.add(outcome);
      expect(commit === null).toBe(baseId === heads.get(name));
      const rows = new Map([...target, ...taken.map((key) => [key, source.get(key)])]);
      for (const [key, n] of rows) if (n === undefined) rows.delete(key);
      if (commit) record(branch, commit.graph_commit_id, [heads.get(branch), heads.get(name)], rows);
    }
  }

  expect(outcomes.size).toBe(4);
  expect((await graph.branches()).branches).toEqual([...heads.keys()].sort());
  for (const [branch, head] of heads) {
    const expected = entities(commits.get(head).rows);
    expect(stateOf(await textOf(await graph.export({ branch })))).toEqual(expected);
    const { changes } = await readFeed((page) => graph.poll(page), { branch, start: "beginning", limit: 3 });
    expect(replay(new Map(), changes.map(parseExact))).toEqual(expected);
  }
  for (let round = 0; round < 100; round++) {
    const [from, to] = [random.pick([...commits.keys()]), random.pick([...commits.keys()])];
    const state = entities(commits.get(from).rows);
    let page_token;
    do {
      const page = await graph.diff({ from, to, limit: 4, page_token });
      replay(state, page.changes.map(parseExact));
      page_token = page.next_page_token;
    } while (page_token);
    expect(state).toEqual(entities(commits.get(to).rows));
  }
});
