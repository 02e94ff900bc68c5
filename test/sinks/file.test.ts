import { appendFileSync, cpSync, readFileSync, renameSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems, soon } from "../support/workers.js";

const itOnSample = oneTestIn(2);

async function filed(keys = "a") {
  const graph = await newItems();
  if (keys !== "") await put(graph, items(keys));
  const sinks = { out: { start: "beginning", file: { path: "deep/events.ndjson" } } };
  const worker = configured(graph, sinks);
  await worker.once();
  const path = join(worker.folder, "deep/events.ndjson");
  const written = (file = path) => briefly(linesOf(readFileSync(file, "utf8")).map((line) => JSON.parse(line)));
  return { graph, sinks, worker, path, written };
}

describe("a file sink", () => {
  it.each([
    ["written to", "a", (path) => appendFileSync(path, '{"mine":1}\n')],
    ["cut short", "a", (path) => truncateSync(path, 10)],
    ["replaced by a longer file", "a", (path) => writeFileSync(path, "someone's notes\n".repeat(100))],
    [
      "replaced while it was empty",
      "",
      (path) => (writeFileSync(`${path}.new`, "notes\n"), renameSync(`${path}.new`, path)),
    ],
  ])("that was %s stops, and cuts nothing off", async (_name, keys, meddle) => {
    const { graph, worker, path } = await filed(keys);
    meddle(path);
    const before = readFileSync(path, "utf8");
    await put(graph, items("b"));
    expect(await worker.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not as the sink left it"),
    });
    expect(readFileSync(path, "utf8")).toBe(before);
  });

  it("is rotated by moving it and keeping the checkpoint, also under a running worker", async () => {
    const { graph, worker, path, written } = await filed();
    const running = await worker.launch("serve", "--worker", "--unauthenticated");
    await soon(async () => expect(await running.metric('sink_state{sink="out",state="streaming"}')).toBe(1));
    renameSync(path, `${path}.1`);
    await put(graph, items("b"));
    await running.printed("stderr", /the sink has stopped/);
    await worker.succeed("sink", "reset", "out", "--start", "checkpoint");
    await soon(() => expect([written(`${path}.1`), written()]).toEqual([["insert a"], ["insert b"]]));
    expect((await running.stop()).code).toBe(0);
  });

  it("goes on in a copy of its folder, cutting off what a crash left", async () => {
    const { graph, sinks, worker, path, written } = await filed();
    appendFileSync(path, '{"kind":"no');
    const copy = tempFolder();
    cpSync(worker.folder, copy, { recursive: true });
    await put(graph, items("b"));
    await configured(graph, sinks, {}, copy).once();
    expect(written(join(copy, "deep/events.ndjson"))).toEqual(["insert a", "insert b"]);
  });

  itOnSample("passes to a second worker only when the first is dead, not while it is stalled", async () => {
    const { graph, worker, written } = await filed();
    const state = (process, name) => process.metric(`sink_state{sink="out",state="${name}"}`);
    const first = await worker.launch("worker");
    await soon(async () => expect(await state(first, "streaming")).toBe(1));
    first.child.kill("SIGSTOP");
    await put(graph, items("b"));
    const second = await worker.launch("worker");
    await soon(async () => expect(await state(second, "standby")).toBe(1));
    expect(written()).toEqual(["insert a"]);
    first.child.kill("SIGKILL");
    await soon(() => expect(written()).toEqual(["insert a", "insert b"]));
  });

  itOnSample("keeps a renamed property hidden through a reset, a new snapshot and a gap", async () => {
    const { db, owner, cleanUp } = await newTable(docs([1], "secret"));
    const worker = configured(
      { lancedb: db, table: "docs" },
      { out: { exclude: ["docs.text"], on_gap: "snapshot", file: { path: "out" } } },
    );
    await worker.once();
    await owner.alterColumns([{ path: "text", rename: "old" }]);
    await worker.succeed("sink", "snapshot", "out");
    await owner.addColumns([{ name: "text", valueSql: "'x'" }]);
    await worker.succeed("sink", "reset", "out", "--start", "now");
    for (const id of [2, 3]) await owner.update({ values: { id } });
    await cleanUp();
    await worker.once();
    const written = readFileSync(join(worker.folder, "out"), "utf8");
    expect([written.match(/snapshot_end/g).length, written.includes("secret")]).toEqual([3, false]);
  });

  it("refuses what is not a regular file", async () => {
    const worker = configured(await newItems(), { out: { file: { path: "." } } });
    expect((await worker.run("worker", "--once")).stderr).toContain("is not a regular file");
  });
});
