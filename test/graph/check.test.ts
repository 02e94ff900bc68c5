import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { promote } from "../../src/graph/promote/promote.js";
import { slotKey } from "../../src/graph/store/branch-log.js";
import { ROOT } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { put, refusal, reopen } from "../support/graphs.js";
import { items, newItems } from "../support/workers.js";

const checked = (folder) => check(LocalGraph.unverified(new LocalStore(folder)).store);

function copyOf(folder) {
  const copy = tempFolder();
  cpSync(folder, copy, { recursive: true });
  return copy;
}

function flipBit(path) {
  const bytes = readFileSync(path);
  bytes[Math.floor(bytes.length * 0.9)] ^= 1;
  writeFileSync(path, bytes);
}

describe("check", () => {
  let sound, files, proposal;
  beforeAll(async () => {
    const graph = await newItems();
    await put(graph, items("abc", 0, "x".repeat(100_000)));
    await put(graph, items("d"), "merge", { branch: "side", from: "main" });
    for (const key of "ef") await put(graph, items(key));
    proposal = (await graph.mutate({ query: 'query q() as commit { insert Item { key: "g" } }' })).commit
      .graph_commit_id;
    await promote(graph.store);
    await cleanup(graph.store, { keep: 10, confirm: true });
    sound = graph.uri;
    files = Object.keys(filesOf(sound)).filter((name) => name !== "graph.json" && !name.startsWith("tables/"));
  });

  /** The files for which check does not name exactly that file. */
  async function missed(names, harm) {
    const [copy, wrong] = [copyOf(sound), {}];
    for (const name of names) {
      harm(join(copy, name));
      const { ok, problems } = await checked(copy);
      if (ok || problems.length !== 1 || problems[0].file !== name) wrong[name] = problems;
      cpSync(join(sound, name), join(copy, name));
    }
    return wrong;
  }

  it("passes a sound store, and writes nothing", async () => {
    const before = filesOf(sound);
    expect(await checked(sound)).toEqual({ ok: true, commits: 5, segments: 5, problems: [] });
    expect(filesOf(sound)).toEqual(before);
  });

  it("names any one file with a flipped bit", async () => {
    expect(files.filter((name) => /\.lance\/data\//.test(name))).toHaveLength(1);
    expect(await missed(files, flipBit)).toEqual({});
  });

  it("names any one file that is cut short", async () => {
    expect(await missed(files, (path) => writeFileSync(path, readFileSync(path).subarray(0, 10)))).toEqual({});
  });

  it("names any one missing file that another names", async () => {
    // Nothing tells these from a writer that died before its last step.
    const unnamed = [slotKey("side", 1), `commits/${proposal}`];
    const named = files.filter((name) => /^(branches|commits|data|schemas)\//.test(name) && !unnamed.includes(name));
    expect(await missed(named, rmSync)).toEqual({});
  });

  it("names several at once", async () => {
    const copy = copyOf(sound);
    const harmed = [slotKey("main", 1), files.find((name) => /\.lance\/data\//.test(name))];
    for (const name of harmed) flipBit(join(copy, name));
    expect((await checked(copy)).problems.map(({ file }) => file)).toEqual(harmed);
  });

  it("does not take a newer release's file for damage", async () => {
    const copy = copyOf(sound);
    const path = join(copy, slotKey("main", 1));
    writeFileSync(path, readFileSync(path, "utf8").replace("graphfeed 1", "graphfeed 2"));
    expect((await refusal(checked(copy))).message).toContain("format 2, from a newer graphfeed");
  });

  it("names the records that a copy took without their slots, and passes once they are deleted", async () => {
    const graph = await newItems();
    const copy = copyOf(graph.uri);
    for (const key of "abc") await put(graph, items(key));
    cpSync(join(graph.uri, "commits"), join(copy, "commits"), { recursive: true });
    const { problems } = await checked(copy);
    expect(problems.map(({ file }) => file)).toEqual([slotKey("main", 2), slotKey("main", 1)]);
    for (const { problem } of problems) rmSync(join(copy, /followed by (commits\/\w+)/.exec(problem)[1]));
    expect((await checked(copy)).ok).toBe(true);
    expect((await cleanup((await reopen(copy)).store, { keep: 1 })).found.abandoned.commits).toBe(1);
  });

  it.each(["graph-1", "review-1"])("passes the stored %s", async (name) => {
    const copy = copyOf(join(ROOT, "test/formats/golden", name, "store"));
    expect(await checked(copy)).toMatchObject({ ok: true, problems: [] });
  });

  it("names a dataset that lost a file, though its record lists none", async () => {
    const copy = copyOf(join(ROOT, "test/formats/golden/graph-1/store"));
    const lost = Object.keys(filesOf(copy)).find((name) => /\.lance\/data\//.test(name));
    rmSync(join(copy, lost));
    expect((await checked(copy)).problems).toMatchObject([{ file: lost.replace(/\/data\/.*/, "") }]);
  });
});
