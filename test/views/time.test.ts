import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { commitAtTime } from "../../feed/lineage/time-point.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put, refusal } from "../support/graphs.js";
import { seeded } from "../support/random.js";
import { brief, docs, feedOf, newTable, range } from "../support/tables.js";
import { items, newItems } from "../support/workers.js";

afterEach(() => vi.restoreAllMocks());

const at = (microseconds) =>
  `at:${new Date(Math.floor(microseconds / 1000)).toISOString().slice(0, -1)}${String(microseconds % 1000).padStart(3, "0")}Z`;
const clock = (time) => vi.spyOn(Date, "now").mockReturnValue(Date.parse(time));

/** A commit at noon of each of the first days of 2040. */
async function dailyGraph(keys) {
  const graph = await newItems();
  const commits = [];
  for (const [day, key] of [...keys].entries()) {
    clock(`2040-01-0${day + 1}T12:00:00Z`);
    commits.push(await put(graph, items(key)));
  }
  return { graph, commits };
}

describe("at:", () => {
  it("names the newest commit at or before a time, as start, until, from, to and a commit's id", async () => {
    const { graph, commits } = await dailyGraph("abcd");
    const read = async (request) =>
      brief((await feedOf(graph, request)).changes)
        .map((change) => change.at(-1))
        .join("");
    expect(await read({ start: "at:2040-01-02T12:00:00" })).toBe("cd");
    expect(await read({ start: "at:2040-01-02T12:59:59.999999+01:00" })).toBe("bcd");
    expect(await read({ start: "at:1990-01-01", until: "at:2040-01-03" })).toBe("ab");
    expect(await read({ start: "at:-1d12h" })).toBe("cd");
    expect(await read({ start: "at:2050-01-01" })).toBe("");
    expect(await read({ start: "beginning", until: "at:1990-01-01" })).toBe("");
    expect(await graph.diff({ from: "at:-48h", to: "at:2040-01-04" })).toMatchObject({
      from_commit_id: commits[1],
      to_commit_id: commits[2],
    });
    expect((await graph.commit("at:2040-01-02")).graph_commit_id).toBe(commits[0]);
    expect((await refusal(graph.commit("at:1990-01-01"))).code).toBe("not_found");
    expect((await graph.createBranch({ name: "then", from_commit: "at:2040-01-03" })).from_commit_id).toBe(commits[1]);
    for (const start of ["at:yesterday", "at:24h", "at:2040-02-30", "at:"])
      expect((await refusal(graph.poll({ start }))).details.reason).toBe("bad_time");
  });

  it("is on the branch of a diff's other side, and stays fixed from page to page", async () => {
    const { graph } = await dailyGraph("a");
    await graph.createBranch({ name: "draft" });
    const own = await put(graph, items("b"), "merge", { branch: "draft" });
    clock("2040-01-03T00:00:00Z");
    await put(graph, items("cd"), "merge", { branch: "draft" });
    const request = { from: "at:-1h", to: "draft", limit: 1 };
    const first = await graph.diff(request);
    clock("2040-02-01T00:00:00Z");
    const second = await graph.diff({ ...request, page_token: first.next_page_token });
    expect([second.from_commit_id, ...brief([...first.changes, ...second.changes])]).toEqual([
      own,
      "insert c",
      "insert d",
    ]);
  });

  it("counts a proposal from when it was published", async () => {
    const { graph, commits } = await dailyGraph("a");
    clock("2040-01-02T00:00:00Z");
    const { commit } = await graph.mutate({ query: 'query q() as commit { insert Item { key: "p" } }' });
    clock("2040-01-05T00:00:00Z");
    await graph.publishCommit(commit.graph_commit_id);
    expect((await graph.commit("at:2040-01-04")).graph_commit_id).toBe(commits[0]);
    expect((await graph.commit("at:2040-01-05")).graph_commit_id).toBe(commit.graph_commit_id);
  });

  it("reports a gap where a table's version of that time may have been cleaned up", async () => {
    const { add, open, cleanUp } = await newTable(docs([1]));
    const table = await open();
    for (const id of [2, 3]) await add(docs([id]));
    const [, second, first] = (await table.commits({})).commits.map(({ created_at }) => created_at);
    expect(brief((await feedOf(table, { start: at(second) })).changes)).toEqual(["insert 3"]);
    expect(brief((await table.diff({ from: at(first - 1), to: at(second) })).changes)).toEqual([
      "insert 1",
      "insert 2",
    ]);
    await cleanUp();
    const [{ created_at: kept }] = (await table.commits({})).commits;
    await add(docs([4]));
    expect(brief((await feedOf(table, { start: at(kept) })).changes)).toEqual(["insert 4"]);
    for (const time of [second, first - 1])
      expect((await refusal(table.poll({ start: at(time) }))).code).toBe("change_feed_gap");
  });

  /** A chain with these times, where null is a commit that is gone. */
  function chainOf(times) {
    const commits = times.map((time, depth) => (time === null ? { depth, time: 0, gone: true } : { depth, time }));
    const source = {
      reads: 0,
      ancestor: async (_, depth) => (source.reads++, commits[depth]),
      retained: async () => commits.flatMap(({ depth, gone }) => (gone ? [] : depth)),
    };
    return { source, find: (time) => commitAtTime(source, commits.at(-1), time) };
  }

  it("reads the logarithm of the history", async () => {
    const { source, find } = chainOf(range(10_000).map((depth) => 10 * depth));
    expect((await find(54_321)).depth).toBe(5432);
    expect(source.reads).toBeLessThanOrEqual(15);
  });

  it("agrees with a plain search among holes, and finds a crossing where a clock went back", async () => {
    const random = seeded(1);
    for (let round = 0; round < 300; round++) {
      const holed = range(12).map((depth) => (depth % 11 > 0 && random.chance(0.3) ? null : 10 * depth));
      const time = random.below(120);
      const last = holed.findLastIndex((one) => one !== null && one <= time);
      const found = await chainOf(holed).find(time);
      expect(found.gone ?? found.depth).toBe(holed[last + 1] === null && holed[last] < time ? true : last);

      const skewed = [0, ...range(11).map(() => random.below(120))];
      const { depth } = await chainOf(skewed).find(time);
      expect([skewed[depth] <= time, (skewed[depth + 1] ?? Infinity) > time]).toEqual([true, true]);
    }
  });
});

describeWithPylance("a table version's commit message", () => {
  it("is in its cause, where it has one", async () => {
    const db = tempFolder();
    await pylance("current")(
      `
      for id, message in enumerate(["nightly\\n☃", None, "x" * 5000]):
          lance.write_dataset(pa.table({"id": [id]}), root, mode="append" if id else "create", commit_message=message)`,
      { root: join(db, "docs.lance") },
    );
    const table = await LocalTable.open(db, "docs");
    const { blocks } = await feedOf(table, { start: "beginning" });
    expect(blocks.map(({ cause }) => cause.message)).toEqual(["nightly\n☃", undefined, `${"x".repeat(1024)}…`]);
    expect((await graphfeed(["commit", "changes", "v1", "--lancedb", db, "--table", "docs"])).stdout).toContain(
      'UTC  "nightly\\n☃"\n',
    );
  });
});
