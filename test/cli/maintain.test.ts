import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { slotKey } from "../../src/graph/store/branch-log.js";
import { graphfeed } from "../support/command.js";
import { filesOf } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { configured, items, newItems } from "../support/workers.js";

async function history(keys) {
  const [graph, ids] = [await newItems(), []];
  for (const key of keys) ids.push(await put(graph, items(key)));
  return { graph, ids };
}

describe("cleanup", () => {
  it("needs a policy, and without --confirm states it and changes nothing", async () => {
    const { graph } = await history("abc");
    const files = filesOf(graph.uri);
    const [bare, preview] = await Promise.all([
      graphfeed(["cleanup", graph.uri, "--confirm"]),
      graphfeed(["cleanup", graph.uri, "--keep", "1"]),
    ]);
    expect([bare.code, bare.stderr]).toEqual([64, expect.stringContaining("--keep, --older-than or both")]);
    expect([preview.code, preview.stderr]).toEqual([0, expect.stringMatching(/^policy: keep the last .* --confirm/)]);
    expect(preview.stdout).toMatch(/history +2 commits/);
    expect(filesOf(graph.uri)).toEqual(files);
  });

  it("with --config keeps what a sink has not delivered, and names the sink", async () => {
    const { graph, ids } = await history("ab");
    const config = configured(graph, { out: { start: "beginning", file: { path: "out" } } });
    await config.once();
    for (const key of "cde") await put(graph, items(key));
    const clean = ["cleanup", "--keep", "1", "--grace", "0", "--confirm"];
    expect(await config.succeed(...clean)).toContain(`sink out holds 3 more commits of main, from ${ids[1]}`);
    expect(JSON.parse(await config.succeed(...clean, "--json"))).toMatchObject({
      keep_versions: 1,
      older_than_secs: null,
      found: { history: { commits: 1 } },
      holds: [{ holder: "sink out", commit: ids[1], branch: "main", commits: 3 }],
      datasets: [{ type_key: "node:Item", old_versions_removed: 1, error: null }],
    });
    await config.once();
    const delivered = linesOf(readFileSync(join(config.folder, "out"), "utf8")).map((line) => JSON.parse(line));
    expect(delivered.flatMap(({ id }) => id ?? [])).toEqual([..."abcde"]);
  });

  it("condemns nothing on a machine that lacks a sink's state", async () => {
    const { graph, ids } = await history("a");
    const sinks = { out: { file: { path: "out" } } };
    await configured(graph, sinks).once();
    for (const key of "bc") await put(graph, items(key));
    const { code, stderr } = await configured(graph, sinks).run("cleanup", "--keep", "1", "--confirm");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/sink out .* no checkpoint/)]);
    expect((await graph.poll({ start: `after:${ids[0]}` })).blocks).toHaveLength(2);
  });

  it("removes nothing when a sink's checkpoint is damaged", async () => {
    const { graph } = await history("ab");
    const config = configured(graph, { out: { file: { path: "out" } } }, { state: "state" });
    await config.once();
    await put(graph, items("c"));
    await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
    const state = join(config.folder, "state");
    for (const name of Object.keys(filesOf(state))) writeFileSync(join(state, name), "{");
    const commits = filesOf(join(graph.uri, "commits"));
    const { code, stderr } = await config.run("cleanup", "--keep", "1", "--grace", "0", "--confirm");
    expect([code, stderr]).toEqual([1, expect.stringContaining("the position of sink out is not known")]);
    expect(filesOf(join(graph.uri, "commits"))).toEqual(commits);
  });
});

describe("optimize and check", () => {
  it("fold and verify a graph, and check names what is damaged even at the head", async () => {
    const { graph } = await history("ab");
    expect(JSON.parse((await graphfeed(["optimize", graph.uri, "--json"])).stdout)).toEqual({
      uri: graph.uri,
      datasets: [
        { type_key: "node:Item", fragments_removed: 2, fragments_added: 1, committed: true, pending_indexes: [] },
      ],
    });
    expect(await graphfeed(["check", graph.uri])).toMatchObject({ code: 0, stdout: expect.stringContaining("sound") });

    const windows = `data/${readdirSync(join(graph.uri, "data")).find((name) => name.endsWith(".windows"))}`;
    writeFileSync(join(graph.uri, slotKey("main", 0)), "");
    rmSync(join(graph.uri, windows));
    const { code, stdout } = await graphfeed(["check", graph.uri]);
    expect([code, linesOf(stdout).map((line) => line.split(":")[0])]).toEqual([1, [slotKey("main", 0), windows]]);
  });
});
