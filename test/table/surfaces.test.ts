/** A table through the command, the server and the library. */
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { readConfig } from "../../src/config/read-config.js";
import { initGraph, openTable } from "../../src/index.js";
import { graphfeed, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { docs, newTable } from "../support/tables.js";

const anonymous = (text) =>
  text
    .replace(/-[0-9a-f]{12}\b/g, "")
    .replace(/ {2}\d{4}-.* UTC/g, "")
    .replace(/cursor: .*/, "cursor");

describe("a table", () => {
  let db, direct, server;
  beforeAll(async () => {
    const columns = { "Doc Id": "long", text: "text", vec: "vec" };
    const table = await newTable(
      [1n, 9007199254740993n].map((id) => ({ "Doc Id": id, text: "a", vec: [1, 2] })),
      columns,
    );
    await table.owner.update({ where: "`Doc Id` > 1", values: { text: "b" } });
    await table.owner.alterColumns([{ path: "text", rename: "body" }]);
    await table.owner.delete("`Doc Id` = 1");
    ({ db } = table);
    direct = ["--lancedb", db, "--table", "docs", "--key", "Doc Id"];
    server = await serve([...direct, "--unauthenticated"]);
  });

  it("is printed for a person", async () => {
    expect(anonymous((await graphfeed(["changes", "poll", ...direct, "--start", "after:v1"])).stdout))
      .toBe(`commit v2  main
  ~ docs 9007199254740993  text: "a" → "b"

commit v3  main
  * docs: rename property text → body

commit v4  main
  - docs 1  Doc Id: 1, body: "a", vec: [1.0,2.0]

cursor
`);
    expect(anonymous((await graphfeed(["diff", ...direct, "--from", "v1", "--to", "v3"])).stdout)).toBe(`diff v1 → v3
  * docs: rename property text → body
  ~ docs 9007199254740993  body: "a" → "b"
`);
  });

  it("has its schema change as an event before its block's changes", async () => {
    const { stdout } = await graphfeed(["changes", "poll", ...direct, "--start", "after:v2", "--format", "ndjson"]);
    expect(linesOf(stdout).map((line) => JSON.parse(line))).toMatchObject([
      {
        op: "schema",
        cause: { graph_commit_id: expect.stringMatching(/^v3-[0-9a-f]{12}$/) },
        steps: [{ kind: "rename_property" }],
      },
      { op: "delete", id: "1", last: true },
    ]);
  });

  it.each([
    "changes poll --start beginning --limit 1 --changed --int64 string --vectors digest --on-gap coalesce --json",
    "changes poll --start beginning --exclude docs.body --format ndjson",
    "diff --from v1 --to main --limit 1 --json",
    "commit list --json",
    "commit show v2",
    "commit changes v3 --json",
    "export --exclude *.vec --int64 string",
    "snapshot",
    "schema show",
  ])("answers `%s` alike directly and through a server", async (line) => {
    const [local, remote] = await Promise.all(
      [direct, ["--server", server.url, "--graph", "docs"]].map((target) => graphfeed([...line.split(" "), ...target])),
    );
    expect([local.code, local.stdout.length > 20]).toEqual([0, true]);
    if (line.endsWith("--json")) expect(() => JSON.parse(local.stdout)).not.toThrow();
    expect(remote).toEqual(local);
  });

  it("refuses writes with 405, and counts its fallbacks", async () => {
    const load = await fetch(`${server.url}/graphs/docs/load/ndjson`, {
      method: "POST",
      headers: { "Content-Type": "application/x-ndjson" },
      body: "{}",
    });
    expect([load.status, (await load.json()).code]).toEqual([405, "method_not_allowed"]);
    expect((await graphfeed(["load", ...direct, "--data", "-", "--mode", "merge"])).stderr).toMatch(/read-only/);
    expect(await (await fetch(`${server.url}/metrics`)).text()).toContain(
      'graphfeed_source_fallbacks_total{source="docs"} 0',
    );
  });

  it("answers a refused baseline with its error, not with a stream that is cut off", async () => {
    const twins = await serve([
      "--lancedb",
      (await newTable(docs([1, 1]))).db,
      "--table",
      "docs",
      "--graph",
      "twins",
      "--unauthenticated",
    ]);
    const answer = await fetch(`${twins.url}/graphs/twins/changes/baseline`, { method: "POST" });
    expect([answer.status, (await answer.json()).duplicate_key]).toMatchObject([409, { type_name: "docs", id: "1" }]);
  });

  it("is read by the library, which digests a graph's vectors alike", async () => {
    const table = await openTable(db, "docs", { key: ["Doc Id"] });
    const { changes } = await table.diff({ from: "v1", to: "v2", vectors: "digest", changed: true });
    const vec = `sha256:${createHash("sha256").update(Float32Array.of(1, 2)).digest("hex")}`;
    expect(changes).toMatchObject([{ changed: ["text"], after: { properties: { "Doc Id": 9007199254740993n, vec } } }]);
    const graph = await initGraph(tempFolder(), "node N { vec: Vector(2)  list: [F32] }");
    await graph.load('{"type":"N","data":{"vec":[1,2],"list":[1,2]}}');
    const { blocks } = await graph.poll({ start: "beginning", vectors: "digest" });
    expect(blocks[0].changes[0].after.properties).toEqual({ vec, list: [1, 2] });
  });

  it.each([
    ["changes poll --store g --key id", /--key needs --lancedb/],
    ["changes poll --store g --lancedb d", /--lancedb cannot be used with/],
    ["changes poll --lancedb d --table t --keep-copy c", /--keep-copy needs --cursor-file/],
    ["diff --lancedb d --table t --from v1", /--to/],
  ])("is misused by `%s`", async (line, cause) => {
    expect(await graphfeed(line.split(" "))).toMatchObject({ code: 64, stderr: expect.stringMatching(cause) });
  });

  it.each([
    ["sources: {a: {lancedb: d}}", /needs store, or lancedb and table/],
    ["sources: {a: {store: d, key: [id]}}", /key is for a LanceDB table/],
    [
      "sources: {a: {store: d}}\nsinks: {s: {source: a, keep_copy: c, kafka: {brokers: [b]}}}",
      /line 2.*keep_copy applies only to a LanceDB table/,
    ],
    [
      "sources: {a: {lancedb: d, table: t}}\nsinks: {s: {source: a, keep_copy: c, kafka: {brokers: [b]}}, u: {source: a, keep_copy: ./c, kafka: {brokers: [b]}}}",
      /the sink s keeps its copy there too/,
    ],
  ])("is misconfigured by %j", async (text, cause) => {
    const path = join(tempFolder(), "graphfeed.yaml");
    writeFileSync(path, text);
    expect((await refusal(readConfig(path))).message).toMatch(cause);
  });
});

it("a job with --keep-copy gets its net change after a cleanup, and one without gets the gap", async () => {
  const { db, upsert, owner, cleanUp } = await newTable(docs([1, 2]));
  const cwd = tempFolder();
  const run = (...args) =>
    graphfeed(["changes", ...args, "--lancedb", db, "--table", "docs", "--cursor-file", "job.cursor"], { cwd });
  await run("baseline", "--out", "docs.jsonl", "--keep-copy", "copy");
  expect(linesOf(readFileSync(join(cwd, "docs.jsonl"), "utf8"))[0]).toBe(
    '{"type":"docs","id":"1","data":{"id":1,"text":"a"}}',
  );
  await upsert(docs([1, 3], "b"));
  await owner.delete("id > 1");
  await cleanUp();

  expect(JSON.parse((await run("poll", "--json")).stdout).change_feed_gap.first_unreadable_commit_id).toBe("v2");
  const events = async () =>
    linesOf((await run("poll", "--keep-copy", "copy", "--format", "ndjson")).stdout).map((line) => JSON.parse(line));
  expect((await events()).map(({ op, id, cause }) => `${op} ${id} ${anonymous(cause.coalesced_from)}`)).toEqual([
    "update 1 v1",
    "delete 2 v1",
  ]);
  expect(await events()).toEqual([]);
});
