/** Work that may take long must leave the event loop to others. */
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { containing } from "../../feed/gq/contains.js";
import { Pattern } from "../../src/graph/schema/pattern.js";
import { createGraph } from "../../src/graph/store/create-graph.js";
import { parseSchema } from "../../src/graph/schema/parse-schema.js";
import { publish } from "../../src/graph/write/publish.js";
import { json, ndjson, served } from "../server/shop.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl, newGraph, put, refusal, reopen } from "../support/graphs.js";
import { seeded } from "../support/random.js";
import { STATED } from "./page.js";

const SCHEMA = `node A { k: String @key  slow: String?  word: String?  n: I32?
  @check(slow, "a${"[ab]{1000}".repeat(20)}c")  @check(word, "^[a-z]+$") }`;
const row = (k, data = {}) => ({ type: "A", data: { k: `${k}`, ...data } });
const random = seeded(1);
/** Matching this takes minutes. */
const endless = `${Array.from({ length: 900_000 }, () => random.pick(["a", "b"])).join("")}c`;

test.each([
  ["a load", "load/ndjson", ndjson(jsonl([row(1), row(2, { slow: endless })]))],
  ["a mutation", "mutate", json({ query: `query q() {\ninsert A { k: "2", slow: "${endless}" } }` })],
])("while a value of %s is matched others are answered, until the stated time is up", async (_name, path, init) => {
  const { limit, status } = STATED.get("Time to match one value");
  const graph = await newGraph(SCHEMA);
  await graph.createBranch({ name: "other" });
  const server = await served(graph);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const matching = vi.spyOn(Pattern.prototype, "firstMismatch");
  let answered = false;
  const slow = server.ask(path, init).finally(() => (answered = true));
  while (vi.getTimerCount() === 0 && !answered) await server.ask("/healthz");
  expect(matching.mock.calls.at(-1)[0]).toEqual([endless]);
  matching.mockRestore();
  vi.advanceTimersByTime((limit - 1) * 1000);

  for (const other of ["/healthz", "changes?start=beginning"]) expect((await server.ask(other)).status).toBe(200);
  const quick = await server.ask("load/ndjson?branch=other", ndjson(jsonl([row(3, { word: "fine" })])));
  expect(quick.status).toBe(200);

  expect(vi.getTimerCount()).toBe(1);
  vi.advanceTimersByTime(1000);
  expect(await slow).toMatchObject({
    status,
    body: { error: expect.stringMatching(`^line 2: A.slow: .* takes more than ${limit} seconds to match`) },
  });
  expect((await graph.commits({})).commits).toHaveLength(1);
});

test("the first fault is reported, whether a pattern or a type finds it, and wherever the batches end", async () => {
  const graph = await newGraph(SCHEMA);
  const rows = Array.from({ length: 20_000 }, (_, k) => row(k, { word: "fine" }));
  const faultOf = async (faults) => (await refusal(put(graph, Object.assign([...rows], faults)))).details.input_error;
  const [pattern, type] = [row("p", { word: "NO" }), row("t", { n: "no" })];
  for (const at of [0, 9, 12_345, 19_998]) {
    expect(await faultOf({ [at]: pattern, [at + 1]: type })).toMatchObject({ line: at + 1, property: "word" });
    expect(await faultOf({ [at]: type, [at + 1]: pattern })).toMatchObject({ line: at + 1, property: "n" });
  }
  expect(await faultOf({ 5: pattern, 6: row("s", { slow: "no" }) })).toMatchObject({ line: 6, property: "word" });
  await put(graph, [{ ...pattern, op: "delete" }]);
});

test("a value that breaks a pattern is reported before a later fault of a query, or of records in one text", async () => {
  const graph = await newGraph(SCHEMA);
  for (const first of ['insert A { k: "1", word: "NO" }', 'update A set { word: "NO" } where k = "1"']) {
    const error = await refusal(graph.mutate({ query: `query q() {\n${first}\ninsert A { k: "2", n: "no" } }` }));
    expect(error.details.input_error).toMatchObject({ line: 2, property: "word" });
  }
  const error = await refusal(graph.loadLenient(`${JSON.stringify(row(1, { word: "NO" }))}\n{oops`, {}));
  expect(error.details.input_error).toMatchObject({ line: 1, property: "word" });
});

test("no value is passed over where a batch ends, or a thread's turn", async () => {
  const graph = await newGraph(SCHEMA);
  for (const at of [1023, 1024]) {
    const rows = Array.from({ length: 1030 }, (_, k) => JSON.stringify(row(k, { word: k === at ? "NO" : "fine" })));
    expect((await refusal(graph.loadLenient(rows.join("\n"), {}))).details.input_error.line).toBe(at + 1);
  }
  const fillsATurn = "x".repeat(12 << 20);
  expect(await new Pattern("^[a-z]+$").firstMismatch(["a", fillsATurn, "NO", "b"])).toMatchObject({ index: 2 });
});

test("patterns are matched in a program that NODE_OPTIONS makes a module, and it ends by itself", () => {
  const program = `import { Pattern } from ${JSON.stringify(`${ROOT}dist/src/graph/schema/pattern.js`)};
    console.log((await new Pattern("^a").firstMismatch(["a", "b"])).index);`;
  // Less than the minute for which an idle thread is kept.
  const options = { env: { NODE_OPTIONS: "--input-type=module" }, encoding: "utf8", timeout: 50_000 };
  expect(execFileSync(process.execPath, ["-e", program], options).trim()).toBe("1");
});

test("a pattern is checked in a load that spills, and in more writes at once than there are threads", async () => {
  const graph = await newGraph(SCHEMA);
  const long = Array.from({ length: 20 }, (_, k) => row(k, { word: "x".repeat(1 << 20) }));
  expect((await refusal(put(graph, [...long, row("z", { word: "NO" })]))).message).toMatch(/^line 21: A.word/);
  const words = Array.from({ length: 24 }, (_, k) => (k % 3 === 0 ? "NO" : "yes"));
  const outcomes = await Promise.allSettled(words.map((word, k) => put(graph, [row(k, { word })])));
  expect(outcomes.map(({ status }) => status)).toEqual(words.map((word) => (word === "NO" ? "rejected" : "fulfilled")));
});

test("a stored schema past the limits still opens and takes writes", async () => {
  const path = tempFolder();
  const [type] = parseSchema('node A { s: String @check(s, "a") }').types;
  const name = "A".repeat(2000);
  const constraints = [{ ...type.constraints[0], pattern: `^[${"a".repeat(70_000)}]$` }];
  await createGraph(new LocalStore(path), {
    source: "",
    definition: { interfaces: [], types: [{ ...type, name, constraints }] },
  });
  const graph = await reopen(path);
  await put(graph, [{ type: name, data: { s: "a" } }]);
  expect((await refusal(put(graph, [{ type: name, data: { s: "b" } }]))).message).toContain("does not match");
});

test("a long query lets the event loop turn between rows", async () => {
  const graph = await newGraph("node A { k: String @key  n: I32? }");
  await put(
    graph,
    Array.from({ length: 20 }, (_, k) => row(k, { n: 1 })),
  );
  let [turns, clock, running] = [0, 0, true];
  const turn = () => running && setImmediate(() => (turns++, turn()));
  // Each look at the clock finds that a second has passed.
  const turnsAtLooks = new Set();
  const now = vi.spyOn(performance, "now").mockImplementation(() => (turnsAtLooks.add(turns), (clock += 1000)));
  turn();
  await graph.mutate({ query: "query q() { delete A where n = 2 }" }).finally(() => now.mockRestore());
  running = false;
  expect(turnsAtLooks.size).toBeGreaterThanOrEqual(20);
});

test("a write that runs out of time in races is told that its branch is gone, if it is by then", async () => {
  const graph = await newGraph("node A { k: String @key }");
  await graph.createBranch({ name: "raced" });
  const stage = async (staging) => {
    await put(graph, [row(1)], "merge", { branch: "raced" });
    const now = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 3_600_000);
    onTestFinished(() => now.mockRestore());
    staging.holdsOn = () => graph.deleteBranch("raced").then(() => false);
    return true;
  };
  const error = await refusal(publish(graph.store, { branch: "raced", stage }));
  expect(error.message).toMatch("kept moving");
  expect(error.details.read_set_conflict).toMatchObject({ member: "graph_head:raced", actual: null });
});

test("`contains` finds a long text exactly where the built-in search does", () => {
  const pieces = fc.array(fc.constantFrom("a".repeat(130), "a", "b", "ab"), { maxLength: 12, size: "max" });
  const property = fc.property(pieces, pieces, pieces, fc.boolean(), (before, middle, after, whole) => {
    const part = `${"a".repeat(130)}${middle.join("")}${"a".repeat(130)}`;
    const text = before.join("") + (whole ? part : part.slice(1)) + after.join("");
    expect(containing(part)(text)).toBe(text.includes(part));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
