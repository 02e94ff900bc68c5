/** Branches that have merged each other crosswise have several merge bases. */
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { TypeState } from "../../src/graph/store/type-state.js";
import { graphfeed } from "../support/command.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { linesOf, textOf } from "../support/replay.js";

const SCHEMA = `
node Person { name: String @key  age: I32?  note: String? }
node Tag { name: String @key }
edge Knows: Person -> Person { @key(@src, @dst) }`;
const EMIT = { schema_changes: "emit" };
const person = (name, data = {}) => ({ type: "Person", data: { name, ...data } });
const tag = (name) => ({ type: "Tag", data: { name } });
const gone = (id) => ({ type: "Person", id, op: "delete" });
const write = (graph, branch, ...records) => put(graph, records, "merge", { branch });
const apply = (graph, branch, schema_source) => graph.applySchema({ schema_source, branch });
const merge = (graph, source, target = "main") => graph.merge({ source, target });
const brief = ({ changes }) => changes.map((text) => JSON.parse(text)).map(({ op, id }) => `${op} ${id}`);
const exported = async (graph, branch = "main") => linesOf(await textOf(await graph.export({ branch })));
const twoPasses = async (graph) => {
  for (let pass = 0; pass < 2; pass++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
};

async function cross(graph, beforeMerging = async () => {}) {
  await graph.createBranch({ name: "was-main" });
  await graph.createBranch({ name: "was-dev", from: "dev" });
  await beforeMerging();
  await graph.merge({ source: "was-dev", delete_branch: true });
  await graph.merge({ source: "was-main", target: "dev", delete_branch: true });
}

/** One base has `onMain`, and the other, which `merge-base` names, does not. */
async function crossed(onMain) {
  const graph = await newGraph(SCHEMA);
  await write(graph, "main", person("bob", { age: 1 }));
  await graph.createBranch({ name: "dev" });
  await onMain(graph);
  for (const name of "abcde") await write(graph, "dev", tag(name));
  await cross(graph);
  return graph;
}

const withAnn = (graph) => write(graph, "main", person("ann", { note: "secret" }));

describe("with several merge bases, a branch that did nothing of its own", () => {
  const PET = `${SCHEMA} node Pet { name: String @key }`;
  const NICK = SCHEMA.replace("age: I32?", "age: I32?  nick: String?");
  const withNick = async (graph) => {
    await apply(graph, "main", NICK);
    await write(graph, "main", person("bob", { nick: "secret" }));
  };
  const cases = {
    "a deleted row": [withAnn, (graph) => write(graph, "main", gone("ann"))],
    "a deleted edge": [
      (graph) => write(graph, "main", { edge: "Knows", from: "bob", to: "bob" }),
      (graph) => write(graph, "main", { edge: "Knows", id: '["bob","bob"]', op: "delete" }),
    ],
    "a reverted value": [
      (graph) => write(graph, "main", person("bob", { age: 2 })),
      (graph) => write(graph, "main", person("bob", { age: 1 })),
    ],
    "a dropped property": [withNick, (graph) => apply(graph, "main", SCHEMA)],
    "the values of a property that was added again": [
      withNick,
      async (graph) => [await apply(graph, "main", SCHEMA), await apply(graph, "main", NICK)],
    ],
    "a dropped type": [
      async (graph) => [
        await apply(graph, "main", PET),
        await write(graph, "main", { type: "Pet", data: { name: "rex" } }),
      ],
      (graph) => apply(graph, "main", SCHEMA),
    ],
    "a name that was changed back": [
      (graph) => apply(graph, "main", SCHEMA.replace("age: I32?", 'years: I32? @rename_from("age")')),
      (graph) => apply(graph, "main", SCHEMA.replace("age: I32?", 'age: I32? @rename_from("years")')),
    ],
  };

  it.each(Object.keys(cases))("does not bring back %s, after a fold and a cleanup", async (name) => {
    const [onMain, undo] = cases[name];
    const graph = await crossed(onMain);
    await undo(graph);
    await optimize(graph.store, undefined);
    await twoPasses(graph);
    const [rows, schema] = [await exported(graph), await graph.schema()];
    const cold = await reopen(graph.uri);
    expect(await cold.branchDiff({ source: "dev", summary: true })).toMatchObject({ summary: [] });
    expect((await cold.merge({ source: "dev", dry_run: true, summary: true })).summary).toEqual([]);
    await cold.publishCommit((await cold.merge({ source: "dev", as_commit: true })).commit.graph_commit_id);
    expect([await exported(cold), await cold.schema()]).toEqual([rows, schema]);
  });

  it.each(Object.keys(cases))("receives the removal of %s", async (name) => {
    const [onMain, undo] = cases[name];
    const graph = await crossed(onMain);
    await undo(graph);
    const review = await graph.branchDiff({ source: "main", target: "dev", ...EMIT });
    const { commit } = await merge(graph, "main", "dev");
    const block = await graph.commitChanges(commit.graph_commit_id, EMIT);
    expect([review.schema, review.changes]).toEqual([block.schema, block.changes]);
    expect([await exported(graph, "dev"), await graph.schema("dev")]).toEqual([
      await exported(graph),
      await graph.schema(),
    ]);
  });

  it("changes nothing through the command, whose merge-base still prints one commit", async () => {
    const graph = await crossed(withAnn);
    await write(graph, "main", gone("ann"));
    const run = async (line) => (await graphfeed(["branch", ...line.split(" "), "--store", graph.uri])).stdout;
    expect(await run("merge-base dev")).toMatch(/^\w{26}\n$/);
    expect(await run("diff dev")).not.toContain("ann");
    expect(await run("merge dev")).toMatch(/^dev into main: merged/);
    expect((await exported(graph)).join()).not.toContain("ann");
  });
});

describe("merge bases that disagree", () => {
  it("make a conflict where the sides differ, until either side is edited", async () => {
    const graph = await crossed(withAnn);
    await write(graph, "main", person("bob", { age: 2 }));
    await write(graph, "dev", person("bob", { age: 3 }));
    await cross(graph, async () => {
      await write(graph, "main", person("bob", { age: 3 }));
      await write(graph, "dev", person("bob", { age: 2 }));
    });
    for (const pair of [{ source: "dev" }, { source: "main", target: "dev" }]) {
      const [conflict, ...others] = (await refusal(graph.merge({ ...pair, details: true }))).details.merge_conflicts;
      expect([conflict.kind, conflict.entity_id, "base" in conflict, others]).toEqual([
        "divergent_update",
        "bob",
        false,
        [],
      ]);
      expect(conflict.message).toContain("their merge bases disagree");
      expect(brief(await graph.branchDiff(pair))).toEqual(["update bob"]);
    }
    await write(graph, "main", person("bob", { age: 2 }));
    expect((await merge(graph, "dev")).outcome).toBe("merged");
  });

  it("refuse a property's two names, until both sides use one", async () => {
    const named = (name, was) => SCHEMA.replace("age: I32?", `${name}: I32? @rename_from("${was}")`);
    const graph = await crossed(withAnn);
    await apply(graph, "main", named("years", "age"));
    await apply(graph, "dev", named("span", "age"));
    await cross(graph, async () => {
      await apply(graph, "main", named("span", "years"));
      await apply(graph, "dev", named("years", "span"));
    });
    expect((await refusal(merge(graph, "dev"))).details.reason).toBe("schemas_diverged");
    expect((await graph.branchDiff({ source: "dev", ...EMIT })).schema).toMatchObject([{ from: "span", to: "years" }]);
    await apply(graph, "dev", named("span", "years"));
    expect((await merge(graph, "dev")).outcome).toBe("merged");
  });

  it("make no conflict when a third base has settled the matter", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [person("bob", { age: 1 })], "merge", { branch: "one", from: "main" });
    await put(graph, [person("bob", { age: 2 })], "merge", { branch: "two", from: "main" });
    await put(graph, [person("bob", { age: 2 })], "merge", { branch: "settled", from: "one" });
    await merge(graph, "two", "settled");
    for (const name of ["one", "two"]) await write(graph, name, tag(name));
    await graph.createBranch({ name: "dev" });
    for (const target of ["main", "dev"])
      for (const source of ["settled", "one", "two"]) await merge(graph, source, target);
    await write(graph, "main", gone("bob"));
    expect((await graph.merge({ source: "dev", dry_run: true, summary: true })).summary).toEqual([]);
  });
});

it("a merge that needs a reclaimed base is a gap, and one that does not need it goes on", async () => {
  const graph = await newGraph(SCHEMA);
  const fork = await write(graph, "main", person("bob"));
  await graph.createBranch({ name: "dev" });
  await write(graph, "main", person("bob", { age: 2 }));
  await write(graph, "dev", tag("a"));
  await cross(graph);
  await write(graph, "main", person("bob"));
  // An earlier release's cleanup did not keep the bases of merge bases.
  await graph.store.commits.reclaim(fork, false);
  const cold = await reopen(graph.uri);
  for (const call of [() => merge(cold, "dev"), () => cold.branchDiff({ source: "dev" })])
    expect((await refusal(call())).details.change_feed_gap).toEqual({ first_unreadable_commit_id: fork });
  await write(cold, "dev", person("bob"));
  expect((await merge(cold, "dev")).outcome).toBe("merged");
});

it("crossing three branches again and again costs no more look-ups, and scans no table", async () => {
  const graph = await newGraph(SCHEMA);
  await write(graph, "main", ...Array.from({ length: 3000 }, (_, n) => person(`p${n}`)));
  const branches = ["main", "x", "y"];
  for (const name of branches.slice(1)) await graph.createBranch({ name });
  const [joins, scans] = [vi.spyOn(TypeState.prototype, "join"), vi.spyOn(TypeState.prototype, "rows")];
  onTestFinished(() => void vi.restoreAllMocks());
  async function lookUps(rounds, idOf) {
    const counts = [];
    for (let round = 0; round < rounds; round++) {
      for (const name of branches) {
        await write(graph, name, person(idOf(name, round), { age: round }));
        await graph.createBranch({ name: `was-${name}`, from: name });
      }
      joins.mockClear();
      for (const target of branches)
        for (const name of branches) if (name !== target) await merge(graph, `was-${name}`, target);
      counts.push(joins.mock.calls.length);
      for (const name of branches) await graph.deleteBranch(`was-${name}`);
    }
    return counts;
  }
  const fresh = await lookUps(6, (name, round) => `${name}${round}`);
  expect(fresh[5]).toBeLessThanOrEqual(fresh[2]);
  // A row that changes in every round is followed through every round, but through each only once.
  const hot = await lookUps(10, (name) => name);
  expect(hot[9] - hot[6]).toBeLessThanOrEqual(hot[6] - hot[3]);
  expect(scans).not.toHaveBeenCalled();
});
