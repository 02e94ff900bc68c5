import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { SortedDataset } from "../../connectors/lance/sorted-dataset.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { promote } from "../../src/graph/promote/promote.js";
import { DatasetBytes } from "../../src/graph/store/dataset-bytes.js";
import { Frames } from "../../src/graph/store/frame.js";
import { graphfeed } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { seeded } from "../support/random.js";
import { textOf } from "../support/replay.js";
import { range } from "../support/tables.js";

const SCHEMA = "node Item { key: String @key  tag: String? @unique  score: F64  blob: Blob? }";
const scoreOf = (n) => Math.sqrt(n + 0.5);
const item = (n, data = {}) => ({ type: "Item", data: { key: `k${100_000 + n}`, score: scoreOf(n), ...data } });
const exported = async (graph) => textOf(await graph.export({}));
const fileIn = (folder, pattern) => Object.keys(filesOf(folder)).find((name) => pattern.test(name));

afterEach(() => vi.restoreAllMocks());

function copyOf(folder) {
  const copy = tempFolder();
  cpSync(folder, copy, { recursive: true });
  return copy;
}

function flip(path, at) {
  const bytes = readFileSync(path);
  bytes[at] ^= 1;
  writeFileSync(path, bytes);
}

/** Changes the last bit of one row's score, and answers the file. */
function flipScore(folder, n) {
  const stored = Buffer.from(Float64Array.of(scoreOf(n)).buffer);
  const files = Object.keys(filesOf(folder)).filter((name) => /\.lance\/data\//.test(name));
  const file = files.find((name) => readFileSync(join(folder, name)).includes(stored));
  flip(join(folder, file), readFileSync(join(folder, file)).indexOf(stored));
  return file;
}

async function expectDamage(call, file) {
  const error = await refusal(call);
  expect([error.details?.reason, error.cause?.message]).toEqual(["damaged", file]);
}

/** Makes a dataset's record what the first release wrote: with a checksum of each whole file, or only its size. */
async function downgrade(folder, keep: "checksums" | "sizes") {
  const [frames, key] = [new Frames(new LocalStore(folder), "it"), fileIn(folder, /\.windows$/)];
  const { header } = await frames.require(key);
  const files = header.files.flatMap((file) =>
    file[0] === "_checksums" ? [] : [file.slice(0, keep === "sizes" ? 2 : 3)],
  );
  await frames.replace(key, { ...header, checksums: undefined, files }, Buffer.alloc(0));
}

/** How much of the datasets' files a call reads, apart from what Lance does. */
async function bytesRead(call) {
  const { fromDisk } = DatasetBytes.prototype;
  let bytes = 0;
  const spy = vi.spyOn(DatasetBytes.prototype, "fromDisk").mockImplementation(function (file, use) {
    return fromDisk.call(this, file, (read) => use((into, at, length) => ((bytes += length), read(into, at, length))));
  });
  await call().finally(() => spy.mockRestore());
  return bytes;
}

describe("a flipped bit in one of 20,000 numbers", () => {
  let sound, rows;
  beforeAll(async () => {
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      range(20_000).map((n) => item(n, { tag: `t${n}` })),
    );
    await put(graph, [item(-1, { score: 0 })]);
    [sound, rows] = [graph.uri, await exported(graph)];
  });

  it("fails the command, which names the file, and outlasts optimize and cleanup", async () => {
    const folder = copyOf(sound);
    const file = flipScore(folder, 12_345);
    const { code, stderr } = await graphfeed(["export", folder]);
    expect([code === 0, stderr.includes("the graph is damaged"), stderr.includes(file)]).toEqual([false, true, true]);

    const graph = await reopen(folder);
    await expectDamage(optimize(graph.store, undefined), file);
    await expectDamage(promote(graph.store), file);
    for (let pass = 0; pass < 3; pass++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
    expect((await check(graph.store)).problems).toEqual([{ file, problem: "it fails its checksum" }]);
  });

  it("is met by a process that has read the file before, which goes on once the file is restored", async () => {
    const graph = await reopen(copyOf(sound));
    await put(graph, [item(12_345, { score: 1 })], "merge", { branch: "before", from: "main" });
    await graph.poll({ start: "beginning", limit: 1 });
    const file = flipScore(graph.uri, 12_345);
    await expectDamage(put(graph, [item(12_345, { score: 2 })]), file);
    await expectDamage(exported(graph), file);
    cpSync(join(sound, file), join(graph.uri, file));
    expect(await exported(graph)).toBe(rows);
  });

  it("is met when the file decays after it was verified, and keeps its times", async () => {
    vi.spyOn(DatasetBytes.prototype, "stamp").mockResolvedValue("the same");
    const graph = await reopen(copyOf(sound));
    await graph.poll({ start: "beginning", limit: 1 });
    const file = flipScore(graph.uri, 19_000);
    await expectDamage(exported(graph), file);
  });

  it("is met in a dataset of format 1, by reads, writes and folds", async () => {
    const folder = copyOf(sound);
    await downgrade(folder, "checksums");
    const file = flipScore(folder, 12_345);
    for (const use of [exported, (graph) => put(graph, [item(12_345)]), ({ store }) => optimize(store, undefined)])
      await expectDamage(use(await reopen(folder)), file);
  });

  it("is met in a dataset whose record had only sizes, once optimize has rewritten it", async () => {
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      range(20_000).map((n) => item(n)),
    );
    await downgrade(graph.uri, "sizes");
    const { store } = await reopen(graph.uri);
    const rewrites = async () => (await optimize(store, undefined))[0].committed;
    expect([await rewrites(), await rewrites()]).toEqual([true, false]);
    for (let pass = 0; pass < 3; pass++) await cleanup(store, { keep: 1, graceMs: 0, confirm: true });
    const file = flipScore(graph.uri, 12_345);
    await expectDamage(exported(await reopen(graph.uri)), file);
  });

  it("is not suspected when the disk fails for a while", async () => {
    const graph = await reopen(copyOf(sound));
    const failing = vi.spyOn(DatasetBytes.prototype, "pathOf").mockImplementation(() => {
      throw Object.assign(new Error("EIO: i/o error"), { code: "EIO" });
    });
    for (const use of [exported(graph), put(graph, [item(5)]), check(graph.store)].map(refusal))
      expect((await use).code).toBe("service_unavailable");
    failing.mockRestore();
    expect(await exported(graph)).toBe(rows);
  });

  it.each(["indexRanges", "take"])("leaves @unique to windows where the files' reader declines in %s", async (step) => {
    const graph = await reopen(copyOf(sound));
    vi.spyOn(SortedDataset.prototype, step).mockReturnValue(undefined);
    const windows = vi.spyOn(Datasets.prototype, "range");
    expect((await refusal(put(graph, [item(-2, { tag: "t9000", score: 0 })]))).message).toContain('with "k109000"');
    expect(windows).toHaveBeenCalledTimes(step === "take" ? 1 : 3);
  });

  it("calls a lost record a gap to a reader, and damage to a writer", async () => {
    const graph = await newGraph(`${SCHEMA} node Other { key: String @key }`);
    await put(graph, [item(1, { tag: "x".repeat(300_000) })]);
    for (const key of "ab") await put(graph, [{ type: "Other", data: { key } }]);
    for (let pass = 0; pass < 2; pass++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
    const record = fileIn(graph.uri, /\.windows$/);
    rmSync(join(graph.uri, record));
    expect((await refusal(exported(await reopen(graph.uri)))).code).toBe("change_feed_gap");
    await expectDamage(put(await reopen(graph.uri), [item(1)]), record);
  });
});

describe("a dataset of 36 MB", () => {
  const ROWS = 9000;
  const update = async (folder, count) =>
    put(
      await reopen(folder),
      range(count).map((n) => item((n * ROWS) / count, { score: -1 })),
    );
  let sound;
  beforeAll(async () => {
    const random = seeded(1);
    const noise = Buffer.from(range(1 << 16).map(() => random.below(256)));
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      range(ROWS).map((n) => item(n, { blob: `base64:${noise.toString("base64", 6 * n, 6 * n + 4000)}` })),
    );
    sound = graph.uri;
  });

  it("is verified only where a write reads it", async () => {
    expect(await bytesRead(() => update(copyOf(sound), 10))).toBeLessThan(600_000);
  });

  it("has its checksums in a file, which is named when it is the one that is damaged", async () => {
    const folder = copyOf(sound);
    const table = fileIn(folder, /_checksums$/);
    const { size } = statSync(join(folder, table));
    writeFileSync(
      join(folder, table),
      readFileSync(join(folder, table)).map((byte, at) => byte ^ Number(at % 4 === 0)),
    );
    await expectDamage(update(folder, 10), table);
    cpSync(join(sound, table), join(folder, table));
    flip(join(folder, table), size - 5);
    await expectDamage(exported(await reopen(folder)), table);
    rmSync(join(folder, table));
    await expectDamage(update(folder, 10), table);
  });

  it("of format 1 is verified in each file that a write reads, and in no other", async () => {
    const folder = copyOf(sound);
    await downgrade(folder, "checksums");
    expect(await bytesRead(() => update(copyOf(folder), 1))).toBeLessThan(10 << 20);
    const file = flipScore(folder, ROWS / 2);
    await expectDamage(update(folder, 10), file);
    await expectDamage(optimize((await reopen(folder)).store, undefined), file);
  });
});
