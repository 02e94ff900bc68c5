import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems, soon } from "../support/workers.js";

const fileSink = (more) => ({ out: { file: { path: "out.ndjson" }, ...more } });
const delivered = ({ folder }) =>
  briefly(
    readFileSync(join(folder, "out.ndjson"), "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  ).filter((event) => event !== "schema");

describe("a sink whose source does not exist yet", () => {
  it("says that it waits, and then delivers all that a table with `start: now` has had", async () => {
    const db = join(tempFolder(), "lance");
    const config = configured({ lancedb: db, table: "docs", key: ["id"] }, fileSink({ start: "now" }));
    const worker = await config.launch("worker");
    await worker.printed("stderr", /"level":"warn".*waiting for the source to be created: there is no folder/);
    await soon(async () =>
      expect(await config.status("out")).toMatchObject({ state: "retrying", last_error: { reason: "source_awaited" } }),
    );
    expect(await worker.metric('sink_state{sink="out",state="retrying"}')).toBe(1);

    const { upsert } = await newTable(docs([1]), undefined, { db });
    await upsert(docs([1, 2], "b"));
    await soon(() => expect(delivered(config)).toEqual(["insert 1", "update 1", "insert 2"]));

    rmSync(db, { recursive: true });
    const { code, stderr } = await worker.ended;
    expect([code, stderr.match(/waiting for the source/g).length]).toEqual([1, 1]);
    expect(await config.run("worker")).toMatchObject({ code: 1, stderr: expect.not.stringContaining("waiting") });
  });

  it("keeps the moment of `now` across a restart, for a graph", async () => {
    const store = join(tempFolder(), "graph");
    const config = configured({ store }, fileSink({ start: "now" }));
    expect(await config.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no graph"),
    });
    await put(await newGraph("node Item { key: String @key  n: I64?  text: String? }", store), items("a"));
    await config.once();
    expect(delivered(config)).toEqual(["insert a"]);
  });

  it("delivers of a graph's branch what main did not have when the wait began", async () => {
    const graph = await newItems();
    for (const key of "abc") await put(graph, items(key));
    const config = configured(graph, fileSink({ start: "now", branch: "dev" }));
    expect((await config.run("worker", "--once")).code).toBe(1);
    await put(graph, items("d"));
    await put(graph, items("e"), "merge", { branch: "dev", from: "main" });
    await graph.merge({ source: "dev" });
    await config.once();
    expect(delivered(config)).toEqual(["insert d", "insert e"]);
  });

  it("delivers of a table's branch all since its fork, which may be older than the wait", async () => {
    const { db, owner, connection, add } = await newTable(docs([1]));
    for (const id of [2, 3, 4]) await add(docs([id]));
    const config = configured({ lancedb: db, table: "docs", key: ["id"] }, fileSink({ start: "now", branch: "dev" }));
    expect((await config.run("worker", "--once")).code).toBe(1);
    await (await owner.branches()).create("dev", "main", 2);
    const dev = await connection.openTable("docs", undefined, { branch: "dev" });
    for (const id of [1, 2]) await dev.delete(`id = ${id}`);
    await config.once();
    expect(delivered(config)).toEqual(["delete 1", "delete 2"]);
  });

  it("starts at the head after a mistyped name is corrected", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const { folder, run } = configured({ store: `${graph.uri}-typo` }, fileSink({ start: "now" }));
    expect((await run("worker", "--once")).code).toBe(1);
    const config = configured(graph, fileSink({ start: "now" }), {}, folder);
    await config.once();
    expect(delivered(config)).toEqual([]);
  });
});

describe("a start without a checkpoint", () => {
  it("is a warning, and a start with one is not", async () => {
    const { run } = configured(await newItems(), fileSink({ start: "now" }));
    expect((await run("worker", "--once")).stderr).toMatch(/"level":"warn".*"sink":"out".*no checkpoint.*start: now/);
    expect((await run("worker", "--once")).stderr).not.toContain("no checkpoint");
  });

  it("is an error with `require_checkpoint`, whose advice works", async () => {
    const graph = await newItems();
    const first = await put(graph, items("a"));
    await put(graph, items("b"));
    const config = configured(graph, fileSink({ start: "now", require_checkpoint: true }));
    const { code, stderr } = await config.run("worker", "--once");
    expect([code, delivered(config)]).toEqual([1, []]);
    expect(stderr).toContain("graphfeed sink reset out --start");
    await config.succeed("sink", "reset", "out", "--start", `after:${first}`);
    await config.once();
    expect(delivered(config)).toEqual(["insert b"]);
  });
});
