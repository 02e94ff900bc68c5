/** `config check` and `sink reset` refuse what a worker would, and their advice works. */
import { appendFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems } from "../support/workers.js";

const written = (config, name) =>
  briefly(linesOf(readFileSync(join(config.folder, name), "utf8")).map((line) => JSON.parse(line)));
const file = (path, more = {}) => ({ start: "beginning", file: { path }, ...more });

describe("after a change of filter", () => {
  it("a reset cannot keep the checkpoint, and each command that it offers gets the sink going", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const { folder, once } = configured(graph, { reset: file("reset"), snapshot: file("snapshot") });
    await once();
    await put(graph, [...items("a", 1), ...items("b")]);
    const inserts = { op: ["insert"] };
    const config = configured(
      graph,
      { reset: file("reset", inserts), snapshot: file("snapshot", inserts) },
      {},
      folder,
    );

    for (const name of ["reset", "snapshot"]) {
      const { code, stderr } = await config.run("sink", "reset", name, "--start", "checkpoint");
      expect([code, stderr]).toEqual([1, expect.stringContaining("other filters")]);
      const [, offered] = new RegExp(`graphfeed (sink ${name} .*?) --config <file>`).exec(stderr);
      expect((await graphfeed([...offered.split(" "), "--config", config.path])).code).toBe(0);
    }
    await config.once();
    expect(written(config, "reset")).toEqual(["insert a", "insert b"]);
    expect(written(config, "snapshot")).toEqual(["insert a", "snapshot_begin", "insert a", "insert b", "snapshot_end"]);
  });

  it("config check refuses a checkpoint inside a snapshot too", async () => {
    const graph = await newItems();
    const { folder, succeed } = configured(graph, { out: file("out") });
    await succeed("sink", "reset", "out", "--start", "snapshot");
    const config = configured(graph, { out: file("out", { exclude: ["Item.text"] }) }, {}, folder);
    expect((await config.run("config", "check")).stdout).toMatch(
      /FAILED {2}sink out: .*other filters.*--config <file>\n/,
    );
  });
});

describe("config check", () => {
  it("refuses a required checkpoint that is missing, and a folder that cannot keep a table's copy", async () => {
    const { db } = await newTable(docs([1]));
    const config = configured(
      { lancedb: db, table: "docs" },
      {
        sound: file("sound", { keep_copy: "copy" }),
        required: file("required", { require_checkpoint: true }),
        crowded: file("crowded", { keep_copy: "." }),
      },
    );
    expect(linesOf((await config.run("config", "check")).stdout).slice(2)).toEqual([
      "ok      sink sound",
      expect.stringMatching(/^FAILED {2}sink required: .*require_checkpoint/),
      expect.stringMatching(/^FAILED {2}sink crowded: .*holds other files/),
    ]);
    expect(readdirSync(config.folder)).toEqual(["graphfeed.yaml"]);
  });

  it("refuses a file that was written to, removed, or has lost its checkpoint", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const sinks = { sound: file("sound"), edited: file("edited"), removed: file("removed") };
    const { folder, once } = configured(graph, sinks);
    await once();
    appendFileSync(join(folder, "edited"), "a note\n");
    appendFileSync(join(folder, "used"), "a note\n");
    rmSync(join(folder, "removed"));
    const config = configured(graph, { ...sinks, used: file("used") }, {}, folder);
    expect(linesOf((await config.run("config", "check")).stdout).slice(2)).toEqual([
      "ok      sink sound",
      expect.stringMatching(/^FAILED {2}sink edited: .*not as the sink left it/),
      expect.stringMatching(/^FAILED {2}sink removed: .*not as the sink left it/),
      expect.stringMatching(/^FAILED {2}sink used: .*not a first run/),
    ]);
  });
});
