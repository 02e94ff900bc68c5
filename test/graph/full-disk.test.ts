import { spawnSync } from "node:child_process";
import { existsSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { mkdtemp, open } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { FileSink } from "../../connectors/file/file-sink.js";
import { Manifest } from "../../connectors/lance/format/manifest.js";
import { openStandIn } from "../../connectors/lance/table-stand-in.js";
import { CheckpointLog } from "../../connectors/objects/checkpoint-log.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { asNoSpace } from "../../connectors/objects/no-space.js";
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import { writeCursorFile } from "../../src/cli/cursor-file.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { ROOT } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { textOf } from "../support/replay.js";
import { docs, lancedb, manifestPath } from "../support/tables.js";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  return { ...fs, writeFileSync: vi.fn(fs.writeFileSync) };
});
vi.mock("node:fs/promises", async (original) => {
  const fs = await original();
  return { ...fs, mkdtemp: vi.fn(fs.mkdtemp) };
});

const HOUR = 3_600_000;
const BLOCK = 4096;
const SCHEMA = "node Item { key: String @key  text: String? }";
const item = (key, text = undefined) => ({ type: "Item", data: { key, text } });
const noise = (bytes) => Buffer.from(new Uint8Array(bytes / 2).map(() => Math.random() * 256)).toString("hex");
const ENOSPC = Object.assign(new Error("ENOSPC"), { code: "ENOSPC", errno: -constants.errno.ENOSPC });
/** As Node 20 reports it. */
const EDQUOT = Object.assign(new Error("Unknown system error"), { code: "UNKNOWN", errno: -constants.errno.EDQUOT });

afterEach(() => {
  vi.restoreAllMocks();
  vi.mocked(writeFileSync).mockReset();
  vi.useRealTimers();
});

describe("cleanup on a full disk", () => {
  const blocksOf = (bytes) => Math.ceil(bytes / BLOCK);
  const used = (folder) =>
    readdirSync(folder, { recursive: true })
      .map((name) => statSync(join(folder, name), { throwIfNoEntry: false }))
      .reduce((sum, stat) => sum + (stat?.isFile() ? blocksOf(stat.size) : 0), 0);

  /** The graph's store, on a disk that has this many blocks left. Below zero, that many must be freed first. */
  function onDisk({ uri }, free) {
    const objects = new LocalStore(uri);
    let size = used(uri) + free;
    for (const method of ["create", "overwrite"]) {
      const write = objects[method].bind(objects);
      objects[method] = async (key, bytes, ...rest) => {
        const blocks = blocksOf(bytes.length);
        if (used(uri) + blocks > size) throw asNoSpace(ENOSPC, uri);
        size -= blocks;
        return write(key, bytes, ...rest).finally(() => (size += blocks));
      };
    }
    return LocalGraph.unverified(objects).store;
  }

  /** History that a pass has condemned, in datasets or in the commits' own files. */
  async function condemned(rowBytes = 270_000) {
    const graph = await newGraph(SCHEMA);
    const ids = [];
    for (let n = 0; n < 3; n++) ids.push(await put(graph, [item("a", noise(rowBytes))]));
    await put(graph, [item("a", "last")]);
    await optimize(graph.store, undefined);
    const { bytes_condemned } = await cleanup(graph.store, { confirm: true });
    return { graph, ids, bytes_condemned };
  }

  it.each([
    ["no block is free", 270_000, 0, HOUR, {}],
    ["others take the first blocks that are freed", 270_000, -20, HOUR, {}],
    ["only small commits are condemned", 20_000, 0, HOUR, {}],
    ["it is given a shorter grace period", 270_000, 0, 0, { graceMs: 0 }],
  ])("frees what is condemned and ends its pass when %s", async (_name, rowBytes, free, waitMs, request) => {
    const { graph, bytes_condemned } = await condemned(rowBytes);
    vi.setSystemTime(Date.now() + waitMs);
    const before = used(graph.uri);
    const cleaned = await cleanup(onDisk(graph, free), { ...request, confirm: true });
    expect([cleaned.bytes_removed, cleaned.bytes_condemned]).toEqual([bytes_condemned, 0]);
    expect(before - used(graph.uri)).toBeGreaterThan(blocksOf(3 * rowBytes));
    const cold = await reopen(graph.uri);
    expect(await cleanup(cold.store, {})).toMatchObject({ bytes_removed: 0, bytes_condemned: 0 });
    expect(await textOf(await cold.export({}))).toContain('"last"');
    expect((await check(cold.store)).problems).toEqual([]);
  });

  it("deletes nothing within the grace period, and does not start it again", async () => {
    const { graph } = await condemned();
    const files = filesOf(graph.uri);
    expect((await refusal(cleanup(onDisk(graph, 0), { confirm: true }))).message).toContain(graph.uri);
    expect(filesOf(graph.uri)).toEqual(files);
  });

  it("uses no shorter grace period than writers have been told", async () => {
    const { graph } = await condemned();
    const datasets = readdirSync(join(graph.uri, "data"));
    await refusal(cleanup(onDisk(graph, -20), { graceMs: 0, confirm: true }));
    expect(readdirSync(join(graph.uri, "data"))).toEqual(datasets);
  });

  it("frees what it can if the disk stays full, and no laxer pass brings those commits back", async () => {
    const { graph, ids } = await condemned();
    vi.setSystemTime(Date.now() + HOUR);
    expect((await refusal(cleanup(onDisk(graph, -Infinity), { confirm: true }))).details.reason).toBe("no_space");
    expect(readdirSync(join(graph.uri, "data"))).toHaveLength(2);
    await cleanup(graph.store, { keep: 100, confirm: true });
    expect((await refusal(graph.createBranch({ name: "old", from_commit: ids[1] }))).code).toBe("change_feed_gap");
    expect((await check(graph.store)).problems).toEqual([]);
  });
});

describe.each([
  ["ENOSPC", ENOSPC, "there is no space left in"],
  ["EDQUOT", EDQUOT, "the disk quota is used up in"],
])("%s names its folder, and passes", (_name, error, words) => {
  async function expectNamed(folder, write) {
    const handle = await open(ROOT);
    await handle.close();
    for (const method of ["write", "writeFile"])
      vi.spyOn(Object.getPrototypeOf(handle), method).mockRejectedValue(error);
    vi.mocked(writeFileSync).mockImplementation(() => {
      throw error;
    });
    expect(await refusal(write())).toMatchObject({
      code: "service_unavailable",
      message: `${words} ${folder}; make room there, and try again`,
      details: { reason: "no_space", remedy: { action: "retry" } },
    });
  }

  it("in a graph", async () => {
    const graph = await newGraph(SCHEMA);
    await expectNamed(graph.uri, () => put(graph, [item("a")]));
  });

  it("in a spill", async () => {
    const spill = new TempSpill();
    await expectNamed(tmpdir(), () => spill.put(Buffer.from("rows")).finally(() => spill.close()));
  });

  it("in a table's stand-in", async () => {
    const db = tempFolder();
    await (await lancedb.connect(db)).createTable("docs", docs([1]));
    const root = join(db, "docs.lance");
    const manifest = Manifest.read(readFileSync(manifestPath(root, 1)));
    vi.mocked(mkdtemp).mockRejectedValueOnce(error);
    await expectNamed(tmpdir(), () => openStandIn(root, manifest, false));
  });

  it("in a cursor file", async () => {
    const path = join(tempFolder(), "job.cursor");
    await expectNamed(dirname(path), () => writeCursorFile(path, "cursor"));
  });

  it("in the file sink", async () => {
    const path = join(tempFolder(), "events.ndjson");
    const sink = new FileSink(path, new CheckpointLog(new LocalStore(tempFolder()), "out"));
    await sink.open();
    await expectNamed(dirname(path), () =>
      sink.deliver([{ about: "entity", json: "{}" }], "next").finally(() => sink.close()),
    );
  });
});

it.runIf(existsSync("/dev/full"))("a command whose output is full exits 75, and says where that goes", async () => {
  const { uri } = await newGraph(SCHEMA);
  const { status, stderr } = spawnSync(process.execPath, [join(ROOT, "dist/src/cli/main.js"), "snapshot", uri], {
    stdio: ["ignore", openSync("/dev/full", "w"), "pipe"],
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([75, expect.stringContaining("no space left in /dev, where standard output goes")]);
});
