/** What stops the reader of a table, and what gets it going again, through the command and the worker. */
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { linesOf, parseExact, replay, stateOf, textOf } from "../support/replay.js";
import { brief, docs, feedOf, newTable, slowly } from "../support/tables.js";
import { briefly, configured } from "../support/workers.js";

const eventsIn = (text) =>
  briefly(linesOf(text).map((line) => JSON.parse(line))).filter((event) => event.includes(" "));
/** The arguments of the command that a failure prints. None here needs quoting. */
const recovery = ({ stderr }) => /^recover with: graphfeed (.+)$/m.exec(stderr)[1].split(" ");

async function withNullKey() {
  const table = await newTable(docs([1]));
  await table.add(docs([null, 2]));
  await table.add(docs([3]));
  await table.owner.delete("id IS NULL");
  return table;
}

describe("a row with a null key", () => {
  it("is skipped on every path, so that the feed replays to the export", async () => {
    const { owner, open } = await withNullKey();
    await owner.update({ where: "id = 1", valuesSql: { id: "NULL" } });
    await owner.optimize();
    await owner.update({ where: "id IS NULL", values: { id: 4 } });
    await owner.update({ where: "id = 3", valuesSql: { id: "NULL" } });
    const reports = [];
    const skipping = (more?) => open({ on_null_key: "skip", ...more }, { onSkipped: (text) => reports.push(text) });
    const table = await skipping();
    const { blocks, changes } = await feedOf(table, { start: "beginning" });
    expect(brief(changes)).toEqual(["insert 1", "insert 2", "insert 3", "delete 1", "insert 4", "delete 3"]);
    expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(await textOf(await table.export({}))));
    expect(reports.map((text) => /^skipped 1 row of table docs .* at (v\d+)-/.exec(text)[1])).toEqual([
      "v2",
      "v5",
      "v9",
    ]);
    for (const other of [slowly(await skipping()), await skipping({ on_duplicate_key: "last" })])
      expect((await feedOf(other, { start: "beginning" })).blocks).toEqual(blocks);
  });

  it("stops a job, which the printed command takes on from its cursor", async () => {
    const { db } = await withNullKey();
    const job = ["--start", "beginning", "--cursor-file", join(tempFolder(), "job"), "--format", "ndjson"];
    const stopped = await graphfeed(["changes", "poll", "--lancedb", db, "--table", "docs", ...job]);
    expect([stopped.code, eventsIn(stopped.stdout)]).toEqual([1, ["insert 1"]]);
    const { code, stdout, stderr } = await graphfeed(recovery(stopped));
    expect([code, eventsIn(stdout)]).toEqual([0, ["insert 2", "insert 3"]]);
    expect(stderr).toMatch(/^warning: skipped 1 row of table docs with a null in the key \(id: I32\) at v2-/);
  });

  it("stops a sink, which goes on with the option, and counts and logs the row", async () => {
    const { db } = await withNullKey();
    const folder = tempFolder();
    const path = join(folder, "out.ndjson");
    const worker = (more?) =>
      configured(
        { lancedb: db, table: "docs", ...more },
        { out: { start: "beginning", file: { path } } },
        { state: join(folder, "state") },
      );
    expect((await worker().run("worker", "--once")).stderr).toContain("on_null_key");
    const running = await worker({ on_null_key: "skip" }).launch("worker");
    await expect
      .poll(() => eventsIn(readFileSync(path, "utf8")), { timeout: 60_000 })
      .toEqual(["insert 1", "insert 2", "insert 3"]);
    expect(await running.metric('source_skipped_rows_total{source="g"}')).toBe(1);
    expect((await running.stop()).stderr).toMatch(/"level":"warn".*skipped 1 row of table docs/);
  });
});

it("a job that excludes a column which has gone takes the printed baseline, and goes on", async () => {
  const { db, owner, cleanUp } = await newTable([{ id: 1, vector: [1, 2] }], { id: "int", vector: "vec" });
  const cwd = tempFolder();
  const job = [
    "--lancedb",
    db,
    "--table",
    "docs",
    "--exclude",
    "docs.vector",
    "--cursor-file",
    "job",
    "--keep-copy",
    "copy",
  ];
  const poll = () => graphfeed(["changes", "poll", ...job, "--format", "ndjson"], { cwd });
  await poll();
  await owner.addColumns([{ name: "vector_v2", valueSql: "id * 2" }]);
  await owner.dropColumns(["vector"]);
  await cleanUp();
  const baseline = await graphfeed(recovery(await poll()), { cwd });
  expect([baseline.code, baseline.stderr]).toEqual([
    0,
    expect.stringMatching(/^warning: there is no property "docs.vector"/),
  ]);
  expect(readFileSync(join(cwd, "baseline.jsonl"), "utf8")).toContain('"vector_v2":2');
  await owner.delete("id = 1");
  expect(eventsIn((await poll()).stdout)).toEqual(["delete 1"]);
});

describe("a cursor", () => {
  it("that was made with another key says which", async () => {
    const { open } = await newTable([{ id: 1, "a,b": "x", text: "y" }], { id: "int", "a,b": "text", text: "text" });
    for (const [key, named] of [
      [undefined, "id"],
      [["text", "a,b", "id"], "text,`a,b`,id"],
    ]) {
      const { cursor } = await (await open({ key })).poll({});
      const { message } = await refusal((await open({ key: ["text"] })).poll({ cursor }));
      expect(message).toContain(`another key, "${named}"; repeat that one`);
    }
    const { cursor } = await (await open({ key: ["a,b"] })).poll({});
    expect((await (await open({ key: ["`a,b`"] })).poll({ cursor })).caught_up).toBe(true);
  });

  it("outlasts moving the database, and its commit outlasts renaming the table", async () => {
    const { db, open, add } = await newTable(docs([1]));
    const { cursor, blocks } = await (await open()).poll({ start: "beginning" });
    await add(docs([2]));
    const moved = join(tempFolder(), "moved");
    renameSync(db, moved);
    expect(brief((await feedOf(await LocalTable.open(moved, "docs"), { cursor })).changes)).toEqual(["insert 2"]);
    renameSync(join(moved, "docs.lance"), join(moved, "papers.lance"));
    const renamed = await LocalTable.open(moved, "papers");
    expect((await refusal(renamed.poll({ cursor }))).details.reason).toBe("cursor_rejected");
    const start = `after:${blocks[0].cause.graph_commit_id}`;
    expect(brief((await feedOf(renamed, { start })).changes)).toEqual(["insert 2"]);
  });
});
