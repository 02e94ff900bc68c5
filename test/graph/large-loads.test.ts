/** Loads that are read on several threads, against the same input read line after line. */
import { Worker } from "node:worker_threads";
import { afterEach, expect, it, vi } from "vitest";
import * as pool from "../../connectors/threads/thread-pool.js";
import { TypeIntents } from "../../src/graph/write/intents.js";
import { ReadAhead } from "../../src/graph/write/jsonl/read-ahead.js";
import { claim } from "../../src/graph/write/jsonl/sort-part.js";
import { newGraph, refusal } from "../support/graphs.js";
import { catalogOf, intakeOf } from "../support/intake.js";
import { seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";

const SCHEMA = `
  node A { key: String @key  s: String?  n: I32?  ts: [String]? }
  node Checked { key: String @key  @check(key, "^k") }
  edge Link: A -> A { d: F64? }`;
const catalog = catalogOf(SCHEMA);

let threads = 0;
process.on("worker", () => threads++);
afterEach(() => vi.restoreAllMocks());

function withParts(bytes: number, spare = 1) {
  vi.spyOn(ReadAhead, "partBytes", "get").mockReturnValue(bytes);
  vi.spyOn(pool, "spareThreads").mockReturnValue(spare);
}

function* chunksOf(bytes: Buffer, size: number, failsAtEnd = false) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  if (failsAtEnd) throw new Error("the input broke off");
}

const node = (key, data = {}) => JSON.stringify({ type: "A", data: { key, ...data } });
const nodes = (count: number) => Array.from({ length: count }, (_, n) => node(`k${(n * 7919) % count}`, { n }));

it("starts no thread for a few megabytes, nor on one core", async () => {
  const text = Buffer.from(nodes(60_000).join("\n"));
  await intakeOf(catalog, [text]);
  withParts(300_000, 0);
  await intakeOf(catalog, [text]);
  await new Promise(setImmediate);
  expect(threads).toBe(0);
});

it.each(seeds(1))("gives the same records, lines and first fault on threads (seed %i)", async (seed) => {
  const random = seeded(seed);
  const key = () => random.pick(["k", "ké😀", "k\n"]) + random.below(40);
  const usual = [
    () => node(key(), { s: random.pick([null, "", "a", "b".repeat(70)]), n: random.below(9) }),
    () => node(key(), { ts: ["a", null] }),
    () => JSON.stringify({ type: "A", id: key(), op: "delete" }),
    () => JSON.stringify({ edge: "Link", id: key(), from: key(), to: key() }),
    () => "",
  ];
  const inTurn = [
    () => JSON.stringify({ edge: "Link", from: key(), to: key() }),
    () => JSON.stringify({ type: "Checked", data: { key: key() } }),
    () => node(key(), { s: "long".repeat(600) }),
  ];
  const faults = ["{", node("k", { n: 1.5 }), '{"type":"Checked","data":{"key":"x"}}', "\0"];
  const seen = { refused: 0, runs: 0 };
  for (let round = 0; round < sized(40, 400); round++) {
    const faultChance = random.pick([0, 0.005]);
    const lines = Array.from({ length: 400 }, () =>
      random.chance(faultChance) ? random.pick(faults) : random.pick(random.chance(0.01) ? inTurn : usual)(),
    );
    const bytes = Buffer.from(` \n \n${lines.join(random.pick(["\n", "\r\n", "\r"]))}`).map((byte) => byte || 0xff);
    const [size, partial, breaksOff] = [100 + random.below(600), random.chance(0.3), random.chance(0.2)];

    const plain = await intakeOf(catalog, chunksOf(bytes, size, breaksOff), partial);
    withParts(2000);
    const runs = vi.spyOn(TypeIntents.prototype, "addRun");
    const shared = await intakeOf(catalog, chunksOf(bytes, size, breaksOff), partial);
    seen.runs += runs.mock.calls.length;
    vi.restoreAllMocks();
    expect(shared.refusal).toEqual(plain.refusal);
    if (plain.refusal === undefined) expect(shared.records).toEqual(plain.records);
    else seen.refused++;
  }
  expect(seen.refused).toBeGreaterThan(10);
  expect(seen.runs).toBeGreaterThan(300);
  expect(threads).toBeGreaterThan(0);
});

it("merges the parts' runs in order, and finds an id that two of them have", async () => {
  const lines = nodes(110_000);
  const exportOf = async (graph) => {
    let text = "";
    for await (const piece of await graph.export({})) text += piece;
    return text;
  };
  const [plain, shared] = [await newGraph(SCHEMA), await newGraph(SCHEMA)];
  // An upsert takes the general path to storage.
  await plain.load([Buffer.from(lines.join("\n"))], { mode: "upsert" });
  withParts(800_000);
  const repeated = await refusal(shared.load([Buffer.from(lines.with(90_000, lines[50_000]).join("\n"))], {}));
  expect(repeated.details).toMatchObject({ input_error: { line: 90_001 }, repeated_id: { first_line: 50_001 } });
  await shared.load([Buffer.from(lines.join("\n"))], {});
  expect((await exportOf(shared)) === (await exportOf(plain))).toBe(true);
});

it("finds a repeated id whose rows are in different blocks", async () => {
  const rows = ["a", "b", "b"].map((key) => node(key, { s: "x".repeat(200_000) }));
  const { details } = await refusal((await newGraph(SCHEMA)).load([Buffer.from(rows.join("\n"))], {}));
  expect(details).toMatchObject({ input_error: { line: 3 }, repeated_id: { id: "b", first_line: 2 } });
});

it("reads all parts itself where no thread can start", async () => {
  const text = Buffer.from(nodes(5000).join("\n"));
  const plain = await intakeOf(catalog, [text]);
  withParts(2000);
  pool.endIdleThreads();
  const sent = vi.spyOn(Worker.prototype, "postMessage").mockImplementation(function () {
    void this.terminate();
  });
  expect(await intakeOf(catalog, chunksOf(text, 500))).toEqual(plain);
  expect(sent.mock.calls.length).toBeLessThan(10);
});

it("fails, and commits nothing, if a thread ends while it overwrites its part", async () => {
  const graph = await newGraph(SCHEMA);
  const before = (await graph.source.head("main")).commit.id;
  withParts(2000);
  vi.spyOn(Worker.prototype, "postMessage").mockImplementationOnce(function ({ input }) {
    claim(input.part);
    void this.terminate();
  });
  const input = chunksOf(Buffer.from(nodes(5000).join("\n")), 500);
  await expect(graph.load(input, {})).rejects.toThrow("before its task was done");
  expect((await graph.source.head("main")).commit.id).toBe(before);
});
