/** What users stored with a release must open in every later one. The golden folders are never rewritten. */
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readCheckpoint } from "../../src/worker/checkpoint.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres } from "../rig/postgres.js";
import { missingForPylance } from "../rig/pylance.js";
import { graphfeed, ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put, reopen } from "../support/graphs.js";
import { lancePlace, postgresServer } from "../support/mirrors.js";
import { linesOf, parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { deliver, subscriptionTo } from "../support/subscriptions.js";

function golden(name: string) {
  const folder = tempFolder();
  cpSync(join(ROOT, "test/formats/golden", name), folder, { recursive: true });
  return { folder, text: (file) => readFileSync(join(folder, file), "utf8") };
}

describe("a graph of format 1", () => {
  it("gives the same bytes from its cursor file, the new cursor included", async () => {
    const { folder, text } = golden("graph-1");
    const poll = ["changes", "poll", "--store", "store", "--cursor-file", "job.cursor", "--json"];
    expect((await graphfeed(poll, { cwd: folder })).stdout).toBe(text("feed.json"));
  });

  it("replays to its export on every branch, and takes a new commit", async () => {
    const graph = await reopen(join(golden("graph-1").folder, "store"));
    await put(graph, [{ type: "Page", id: "8000", op: "delete" }]);
    for (const [branch, entities] of [
      ["main", 8200],
      ["team/draft", 8202],
    ]) {
      const { changes } = await readFeed((request) => graph.poll(request), { start: "beginning", branch });
      const exported = stateOf(await textOf(await graph.export({ branch })));
      expect(exported.size).toBe(entities);
      expect(replay(new Map(), changes.map(parseExact))).toEqual(exported);
    }
  });

  it("goes on from checkpoints inside a snapshot, inside a commit and between commits", async () => {
    const { folder, text } = golden("graph-1");
    const subscription = subscriptionTo(await reopen(join(folder, "store")));
    const remaining = [];
    for (const checkpoint of linesOf(text("checkpoints.ndjson"))) {
      const messages = [];
      await deliver(subscription, (message) => messages.push(message), readCheckpoint(checkpoint));
      const entities = messages.filter(({ about }) => about === "entity");
      remaining.push([entities[0].id, entities.length]);
    }
    expect(remaining).toEqual([
      ["991", 9],
      ["992", 14],
      ["bare", 6],
    ]);
  });
});

describe("a review of format 1", () => {
  it("keeps its merge, its deleted branch and its dropped proposal, and publishes the live one", async () => {
    const graph = await reopen(join(golden("review-1").folder, "store"));
    const { commits } = await graph.commits({ listing: "unpublished" });
    expect([(await graph.branches()).branches, commits.length]).toEqual([["main"], 1]);
    await graph.publishCommit(commits[0].graph_commit_id);
    const { blocks } = await readFeed((request) => graph.poll(request), { start: "beginning" });
    expect(
      blocks.map(({ cause, changes }) => [
        "merged_parent_commit_id" in cause,
        changes.map((change) => parseExact(change).id),
      ]),
    ).toEqual([
      [true, ["a", "b"]],
      [false, ["live"]],
    ]);
    expect([...stateOf(await textOf(await graph.export({}))).keys()]).toEqual([
      "node/Item/a",
      "node/Item/b",
      "node/Item/live",
    ]);
  });
});

describe("a graph of format 1 that was cleaned up, renamed and promoted", () => {
  it("keeps its gap, its cursor on the renamed type, and its place in promotion", async () => {
    const { folder } = golden("upkeep-1");
    const run = (line) => graphfeed(line.split(" "), { cwd: folder });
    const poll = "changes poll --store store --schema-changes emit --format ndjson";
    expect((await run(`${poll} --start beginning`)).stderr).toMatch(/can no longer be read/);
    const events = linesOf((await run(`${poll} --type Item --cursor-file job.cursor`)).stdout).map((line) =>
      JSON.parse(line),
    );
    expect(events.map(({ before, after }) => [before?.properties, after.properties])).toEqual([
      [undefined, { key: "c", count: null }],
      [
        { key: "b", count: 2 },
        { key: "b", count: 5 },
      ],
    ]);
    expect((await run("snapshot store")).stdout).toMatch(/Tag +1 +promoted\n.*Thing +3 +pending/);
    for (const line of ["promote store", "cleanup store --keep 1 --grace 0s --confirm", "check store"])
      expect((await run(line)).code, line).toBe(0);
  });
});

describe("a graph of format 2, with packs that cleanup has and has not rewritten", () => {
  it("gives the same history and the same feed from its cursor file, and is packed further", async () => {
    const { folder, text } = golden("packs-2");
    const run = (line) => graphfeed(line.split(" "), { cwd: folder });
    // The release that wrote the golden file had neither of these fields.
    const added = /,"reclaimed":true|,"published_at":\d+/g;
    expect((await run("commit list store --json")).stdout.replace(added, "")).toBe(text("commits.json"));
    expect((await run("changes poll --store store --cursor-file job.cursor --json")).stdout).toBe(text("feed.json"));
    expect((await run("changes poll --store store --start beginning")).stderr).toMatch(/can no longer be read/);
    const graph = await reopen(join(folder, "store"));
    for (let n = 0; n < 32; n++) await put(graph, [{ type: "Item", data: { key: "new", n } }]);
    expect(readdirSync(join(folder, "store/commits/packs"))).toHaveLength(3);
    for (const line of ["cleanup store --keep 1 --grace 0s --confirm", "check store"])
      expect((await run(line)).code, line).toBe(0);
  });
});

describe("a table's job of format 1", () => {
  it("goes on from its cursor file and its copy with the same bytes", async () => {
    const { folder, text } = golden("table-1");
    const poll =
      "changes poll --lancedb data --table docs --exclude docs.secret --cursor-file job.cursor --keep-copy copy --json";
    expect((await graphfeed(poll.split(" "), { cwd: folder })).stdout).toBe(text("feed.json"));
  });
});

describeNeeding([...missingForPostgres(), ...missingForPylance()], "mirrors and a change log of format 1", () => {
  const newDatabase = postgresServer();
  const sync = (cwd, to, ...flags) =>
    graphfeed(["sync", "--lancedb", "data", "--table", "docs", "--to", to, ...flags], { cwd });

  it("goes on in a LanceDB mirror and in a Parquet log", async () => {
    const { folder } = golden("mirrors-1");
    for (const to of ["lancedb:replica", "parquet:changes"])
      expect(await sync(folder, to)).toMatchObject({
        stderr: "",
        stdout: expect.stringContaining("0 inserted, 1 updated, 1 deleted"),
      });
    expect(await lancePlace(join(folder, "replica")).rows("docs")).toEqual([{ id: 2, text: "c" }]);
    expect(readdirSync(join(folder, "changes/node.docs")).at(-1)).toBe("000000000004-000000000004.00000004.parquet");
  });

  it("goes on in a restored dump of PostgreSQL, and refuses a later format", async () => {
    const [{ folder }, { url, sql }] = [golden("mirrors-1"), await newDatabase()];
    await sql(`\\i ${join(folder, "postgres.sql")}`);
    expect(await sync(folder, url, "--verify")).toMatchObject({ code: 0 });
    expect((await sync(folder, url)).stdout).toContain("0 inserted, 1 updated, 1 deleted");
    expect(await sql("table docs", "update _graphfeed_sinks set format = 2")).toEqual(["2|c"]);
    expect((await sync(folder, url)).stderr).toContain("format 2, from a later release");
  });
});
