/** One view gives the same changes on every surface. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { createClient } from "../../src/client/index.js";
import { openGraph } from "../../src/index.js";
import { SCHEMA, startOmnigraph } from "../remote/omnigraph-stand-in.js";
import { graphfeed, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { docs, newTable } from "../support/tables.js";
import { configured } from "../support/workers.js";

const HISTORY = [
  { a: { n: 5, text: "one" }, b: { n: 0, text: "one" }, c: { n: 5 } },
  { a: { n: 6, text: "one" }, b: { n: 5, text: "one" } },
  { a: { n: 0, text: "two" }, b: { n: 5, text: "two" } },
];
const VIEW = { id: ["a", "b"], where: ["Item: n > 1"], include: ["Item.text"] };
const FLAGS = Object.entries(VIEW).flatMap(([name, values]) => values.flatMap((value) => [`--${name}`, value]));
const EXPECTED = [
  ["insert", { key: "a", text: "one" }],
  ["insert", { key: "b", text: "one" }],
  ["delete", { key: "a", text: "one" }],
  ["update", { key: "b", text: "two" }],
];
const SINCE = "at:1990-01-01";

const parsed = (text) => linesOf(text).map((line) => JSON.parse(line));
const seen = (changes) =>
  changes.flatMap(({ op, before, after }) => ((after ?? before) ? [[op, (after ?? before).properties]] : []));
const seenIn = ({ blocks }) => seen(blocks.flatMap(({ changes }) => changes));

describe("a view", () => {
  let graph, commits, server, omnigraph;
  beforeAll(async () => {
    [graph, commits] = [await newGraph(SCHEMA), []];
    for (const edits of HISTORY)
      commits.push(
        await put(
          graph.as("ann"),
          Object.entries(edits).map(([key, data]) => ({ type: "Item", data: { key, ...data } })),
        ),
      );
    server = await serve(["--store", graph.uri, "--graph", "graph", "--unauthenticated"]);
  });
  afterAll(() => server.stop());

  const sources = {
    "a store": async () => ({ flags: ["--store", graph.uri], source: graph }),
    "a server": async () => ({
      flags: ["--server", server.url, "--graph", "graph"],
      source: { server: server.url, graph: "graph" },
    }),
    Omnigraph: async () => {
      omnigraph = await startOmnigraph("0.10");
      for (const edits of HISTORY) omnigraph.write(edits);
      return omnigraph;
    },
  };

  it.each(Object.keys(sources))("of %s is the same in a job, an export and a sink", async (name) => {
    const { flags, source } = await sources[name]();
    const path = join(tempFolder(), "events");
    const [polled, inserts, exported] = await Promise.all([
      graphfeed([
        "changes",
        "poll",
        ...flags,
        ...FLAGS,
        "--start",
        SINCE,
        "--until",
        "at:2999-01-01",
        "--limit",
        "1",
        "--format",
        "ndjson",
      ]),
      graphfeed([
        "changes",
        "poll",
        ...flags,
        ...FLAGS,
        "--start",
        "beginning",
        "--op",
        "insert",
        "--format",
        "ndjson",
      ]),
      graphfeed(["export", ...flags, ...FLAGS]),
      configured(source, {
        out: { file: { path }, start: SINCE, ...VIEW },
        now: { file: { path: `${path}2` }, ...VIEW, where: VIEW.where[0] },
      }).once(),
    ]);
    expect(seen(parsed(polled.stdout)), polled.stderr).toEqual(EXPECTED);
    expect(seen(parsed(inserts.stdout)), inserts.stderr).toEqual(EXPECTED.slice(0, 2));
    expect(parsed(exported.stdout), exported.stderr).toEqual([
      { type: "Item", id: "b", data: { key: "b", text: "two" } },
    ]);
    expect(seen(parsed(readFileSync(path, "utf8")))).toEqual(EXPECTED);
    expect(seen(parsed(readFileSync(`${path}2`, "utf8")))).toEqual([["insert", { key: "b", text: "two" }]]);
    expect(omnigraph?.refused ?? []).toEqual([]);
  });

  it("is the same in the library, the client, a stream and a commit's changes", async () => {
    const request = { ...VIEW, start: SINCE };
    for (const api of [await openGraph(graph.uri), createClient({ url: server.url, graph: "graph" })]) {
      expect(seenIn(await api.poll(request))).toEqual(EXPECTED);
      expect(seen((await api.commitChanges(commits[2], VIEW)).changes)).toEqual(EXPECTED.slice(2));
      expect((await api.commits({ type: "Item", id: "c" })).commits).toMatchObject([
        { graph_commit_id: commits[0], actor_id: "ann" },
      ]);
    }
    const query = new URLSearchParams(
      Object.entries({ ...request, until: commits[2] }).flatMap(([name, values]) =>
        [values].flat().map((value) => [name, value]),
      ),
    );
    const stream = await fetch(`${server.url}/graphs/graph/changes/stream?${query}`, {
      headers: { Accept: "application/x-ndjson" },
    });
    expect(parsed(await stream.text()).flatMap(seenIn)).toEqual(EXPECTED);
  });

  it("is printed by commit list, page by page, and by a summary", async () => {
    const list = (...more) =>
      graphfeed(["commit", "list", graph.uri, "--type", "Item", "--id", "a", "--limit", "2", ...more]);
    const first = await list();
    const second = await list("--page-token", /--page-token (\S+)/.exec(first.stderr)[1]);
    expect(linesOf(first.stdout + second.stdout).map((line) => line.replace(/ .*UTC/, ""))).toEqual(
      commits.map((id) => `${id}  by ann`).reverse(),
    );
    const { stdout } = await graphfeed([
      "diff",
      "--store",
      graph.uri,
      "--from",
      commits[0],
      "--to",
      "main",
      "--summary",
      "--changed",
    ]);
    expect(stdout).toContain("node Item  +0 ~2 -0  (n ~2, text ~2)\n");
  });
});

it("a row's list of commits says how many could not be read", async () => {
  const { db, upsert, cleanUp } = await newTable(docs([1, 2]));
  await cleanUp();
  await upsert(docs([1], "b"));
  await cleanUp();
  await upsert(docs([1], "c"));
  await upsert(docs([2], "c"));
  const { stdout, stderr } = await graphfeed(["commit", "list", "--lancedb", db, "--table", "docs", "--id", "1"]);
  expect([linesOf(stdout).length, stderr]).toEqual([
    1,
    expect.stringMatching(/can no longer be read are not listed \(1\)/),
  ]);
});

it("each table of a database gets its own part of a sink's view", async () => {
  const { db } = await newTable(docs([1, 2]));
  await newTable(docs([1, 2]), undefined, { db, name: "notes" });
  const path = join(tempFolder(), "events");
  const view = { where: "docs: id > 1", include: ["notes.id"] };
  await configured({ lancedb: db, tables: "*" }, { out: { file: { path }, ...view } }).once();
  const rowsOf = (table) => seen(parsed(readFileSync(join(path, `${table}.ndjson`), "utf8"))).map(([, row]) => row);
  expect([rowsOf("docs"), rowsOf("notes")]).toEqual([docs([2]), [{ id: 1 }, { id: 2 }]]);
  const mistyped = await configured(
    { lancedb: db, tables: "*" },
    { out: { file: { path: `${path}2` }, where: "dosc: id > 1" } },
  ).run("worker", "--once");
  expect([mistyped.code, mistyped.stderr]).toEqual([1, expect.stringMatching(/no type \\"dosc/)]);
});
