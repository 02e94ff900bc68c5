/** Each row of docs/reference/limits.md, tried at its number and one past it. */
import { EventEmitter } from "node:events";
import { pino } from "pino";
import { Registry } from "prom-client";
import { beforeAll, expect, test } from "vitest";
import { MAX_BLOB_BYTES } from "../../connectors/lance/blobs.js";
import { wholeLines } from "../../feed/values/text-lines.js";
import { statusOf } from "../../src/client/protocol.js";
import { MAX_BATCH_BYTES } from "../../feed/arrow/stream-messages.js";
import { MAX_QUOTED_CHARACTERS } from "../../src/import/csv/split-rows.js";
import { parseMutations } from "../../src/graph/gq/parse-mutation.js";
import { Conflicts } from "../../src/graph/merge/conflicts.js";
import { readSchema } from "../../src/graph/schema/parse-schema.js";
import { SegmentWriter } from "../../src/graph/store/segment-writer.js";
import { baseApp } from "../../src/server/http-server.js";
import { Streams } from "../../src/server/streams.js";
import { json, ndjson, rawConnection, served } from "../server/shop.js";
import { newGraph, put } from "../support/graphs.js";
import { STATED } from "./page.js";

let graph, server;
beforeAll(async () => {
  graph = await newGraph("node A { k: String @key  s: String?  list: [Bool]?  day: Date? }");
  server = await served(graph);
});

const many = (count, make, between = " ") => Array.from({ length: count }, (_, index) => make(index)).join(between);
const checking = (pattern) => readSchema(`node A { s: String @check(s, "${pattern}") }`);
const ask = async (path, init?) => {
  const { status, body } = await server.ask(path, init);
  if (status !== 200) throw Object.assign(new Error(body.error), { status });
};

/** What goes to a given size, and what its refusal says. */
const TRIALS = {
  "A load's body": [(n) => ask("load/ndjson", ndjson(Buffer.alloc(n, `${" ".repeat(9999)}\n`))), /at most 32 MiB/],
  "Any other body": [(n) => ask("export", { ...json({}), body: "{}".padEnd(n) }), /at most 1 MiB/],
  "A URL and its headers": [
    async (n) => {
      const { socket, answer } = rawConnection(server.url);
      // What counts is the URL, the names and the values, and one byte for their end.
      socket.write(`GET /healthz HTTP/1.0\r\nX: ${"a".repeat(n - "/healthzX".length - 1)}\r\n\r\n`);
      const status = Number((await answer).split(" ")[1]);
      if (status !== 200) throw Object.assign(new Error(await answer), { status });
    },
    /too long/,
  ],
  "A view's `where`": [(n) => ask("export", json({ where: ['k = "a"'.padEnd(n)] })), /where/],
  "Streams and long polls": [
    (n) => {
      const streams = new Streams(undefined, new Registry());
      for (let reader = 0; reader < n; reader++) streams.admit({ raw: new EventEmitter() });
    },
    /limit of 10000 streams/,
  ],
  "`wait` and `heartbeat`": [
    async (n) => {
      const until = await put(graph, [{ type: "A", data: { k: "waited for" } }]);
      const [poll, stream] = await Promise.allSettled([
        ask(`changes?until=${until}&wait=${n}`),
        ask(`changes/stream?until=${until}&heartbeat=${n}`),
      ]);
      if (poll.status !== stream.status) throw new Error("the two differ");
      if (poll.status === "rejected") throw poll.reason;
    },
    /to 60 seconds/,
  ],
  "Names in a filter of a request": [(n) => ask("export", json({ exclude: Array(n).fill("A.s") })), /4096/],
  "A cursor or page token": [
    (n) =>
      graph.poll({ cursor: "a".repeat(n) }).catch((error) => /damaged/.test(error.message) || Promise.reject(error)),
    /longer than 4096/,
  ],
  "Changes in a page": [(n) => ask(`changes?limit=${n}`), /at most 8192/],
  "`limit` on `/commits`": [(n) => ask(`commits?limit=${n}`), /to 1000/],
  "A line": [
    async (n) => {
      for await (const line of wholeLines([Buffer.alloc(n + 1, "x").fill("\n", n)], () => 1))
        expect(line.length).toBe(n + 1);
    },
    /line 1 is longer/,
  ],
  "Nesting in JSON": [
    (n) => graph.loadLenient(`{"type":"A","data":{"k":"deep"},"x":${"[".repeat(n)}${"]".repeat(n)}}`, {}),
    /line 1, column \d+: .*nested/,
  ],
  "Values in a JSON record": [
    // The lines before it teach the quick reader its shape.
    (n) =>
      put(
        graph,
        [1, 2, 3, 4, n - 5].map(
          (size, k) => `{"type":"A","data":{"k":"${k}","list":[${"null,".repeat(size - 1)}null]}}`,
        ),
      ),
    /line 5, column \d+: a record holds at most/,
  ],
  "An id": [(n) => put(graph, [{ type: "A", data: { k: `é${"x".repeat(n - 2)}` } }]), /line 1: A: an id is at most/],
  "Days either side of 1970": [(n) => put(graph, [{ type: "A", data: { k: "old", day: -n } }]), /A.day: .*outside/],
  "A branch's name": [(n) => graph.createBranch({ name: "b".repeat(n) }), /branch name/],
  "A schema's text": [(n) => readSchema("node A {}".padEnd(n)), /at most 4 MiB/],
  "A schema with its interfaces copied in": [
    (n) => {
      const body = `{ s: String @description("${"x".repeat(1 << 20)}") }`;
      return readSchema(
        `interface I ${body} node A implements I {} node B implements I {}`.padEnd(n - 2 * body.length),
      );
    },
    /B: with its interfaces/,
  ],
  "Types and interfaces": [(n) => readSchema(many(n, (i) => `node A${i} {}`)), /A4096: .* types/],
  "Properties of a type": [
    (n) => readSchema(`interface I { i: I32 } node A implements I { ${many(n - 1, (i) => `p${i}: I32`)} }`),
    /A: a type has at most/,
  ],
  "Properties of a schema": [
    (n) =>
      readSchema(
        `interface I { ${many(1000, (i) => `p${i}: I32`)} } ${many(Math.floor(n / 1000) - 1, (i) => `node A${i} implements I {}`)}
         node Z { ${many(n % 1000, (i) => `p${i}: I32`)} }`,
      ),
    /Z: a schema has at most/,
  ],
  "Constraints in a type's braces": [
    (n) => readSchema(`node A { a: I32 @key ${many(n, (i) => `@range(a, ..${i})`)} }`),
    /A: .* constraints/,
  ],
  "A type's name": [(n) => readSchema(`node ${"A".repeat(n)} {}`), /a type's name has/],
  "Any other name, or a number": [(n) => readSchema(`node A { ${"a".repeat(n)}: I32 }`), /a name or a number/],
  "Numbers in a vector": [
    async (n) => put(await newGraph(`node A { v: Vector(${n})? }`), [{ type: "A" }]),
    /size of a vector/,
  ],
  "A `@check` pattern": [(n) => checking(`[${"a".repeat(n - 2)}]`), /a pattern has at most/],
  "Nesting in a pattern": [(n) => checking(`${"(".repeat(n)}a${")".repeat(n)}`), /nest more than/],
  "A count in a pattern": [(n) => checking(`a{${n}}`), /count may not exceed/],
  "A query's text": [(n) => parseMutations('query q() { delete A where k = "" }'.padEnd(n)), /at most 32 MiB/],
  "Nesting in `where`": [
    (n) => graph.mutate({ query: `query q() { delete A where ${"(".repeat(n)}k = ""${")".repeat(n)} }` }),
    /nested more than/,
  ],
  "Parameters, at their second and later uses": [
    (n) =>
      graph.mutate({
        query: `query q($big: String, $one: I32) {
          ${many(33, () => 'update A set { s: $big } where k = "absent"')}
          ${many(1 + n - (32 << 20), () => 'update A set { day: $one } where k = "absent"')} }`,
        params: JSON.stringify({ big: "x".repeat((1 << 20) - 2), one: 1 }),
      }),
    /may repeat at most/,
  ],
};

test.each(Object.keys(TRIALS))("%s may reach the stated limit, and not pass it", async (what) => {
  const [attempt, cause] = TRIALS[what];
  const { limit, status } = STATED.get(what);
  await attempt(limit);
  const error = await (async () => attempt(limit + 1))().then(
    () => new Error("it was not refused"),
    (thrown) => thrown,
  );
  expect(error.message).toMatch(cause);
  expect(error.status ?? statusOf(error.code)).toBe(status);
});

/** What the product goes by, where nothing is refused. */
const MEASURES = {
  "Bytes in a page": async () => {
    const own = await newGraph("node A { s: String }");
    await put(own, Array(700).fill({ type: "A", data: { s: "x".repeat(8000) } }));
    const { changes } = (await own.poll({ start: "beginning" })).blocks[0];
    return Math.round(changes.join().length / 2 ** 16) * 2 ** 16;
  },
  "Commits in a poll": async () => {
    const own = await newGraph("node A {}");
    for (let commit = 0; commit <= STATED.get("Commits in a poll").limit; commit++) await put(own, [{ type: "A" }]);
    return (await own.poll({ start: "beginning" })).blocks.length;
  },
  "Conflicts listed for a merge": () => {
    const conflicts = new Conflicts();
    for (let id = 0; id < 20_000; id++) conflicts.add({ kind: "node", name: "A" }, `${id}`, "divergent_insert", "");
    return conflicts.refusal().details.merge_conflicts.length;
  },
  // Too long or too large to reach here. `graph/merge.test.ts` passes a lower ceiling of chunks.
  "Time to send a request": () =>
    baseApp({ log: pino({ level: "silent" }), metrics: new Registry() }).server.requestTimeout / 1000,
  "One type's change in one write": () => SegmentWriter.maxLinks * SegmentWriter.linkBytes,
  "A quoted CSV cell": () => MAX_QUOTED_CHARACTERS,
  "A batch of an Arrow file": () => MAX_BATCH_BYTES,
  "A blob in a LanceDB table": () => MAX_BLOB_BYTES,
};

test.each(Object.keys(MEASURES))("%s is as stated", async (what) => {
  expect(await MEASURES[what]()).toBe(STATED.get(what).limit);
});

test("every row of the table has a test", () => {
  const inOtherFiles = [
    "Silence during an upload",
    "Writes in flight",
    "Pipelined requests that wait",
    "Answers being made",
    "Waiting answers in memory",
    "Waiting answers in temporary files",
    "Silence of a reader",
    "Bodies of writes in flight",
    "Time to match one value",
  ];
  expect([...STATED.keys()].sort()).toEqual([...Object.keys(TRIALS), ...Object.keys(MEASURES), ...inOtherFiles].sort());
});

test("a load's body of millions of JSON values is refused before it is parsed", async () => {
  await expect(ask("load", { ...json({}), body: `{"data":[${"{},".repeat(1 << 20)}{}]}` })).rejects.toThrow("too many");
  await ask("load", json({ data: `{"type":"A","data":{"k":"commas","s":"${'\\",['.repeat(1 << 20)}"}}` }));
});
