import { pino } from "pino";
import { describe, expect, it, vi } from "vitest";
import { GraphfeedError } from "../../feed/errors.js";
import { SinkRunner } from "../../src/worker/sink-runner.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { sample } from "../support/sample.js";
import { subscriptionTo } from "../support/subscriptions.js";

const items = (count, text) =>
  Array.from({ length: count }, (_, n) => ({ type: "Item", data: { key: `k${n}`, text } }));
const newItems = () => newGraph("node Item { key: String @key  text: String }");
const unavailable = () => new GraphfeedError("service_unavailable", "down");

/** A transactional sink in memory. `fault` may throw before or after each delivery takes effect. */
function memorySink(fault = () => undefined) {
  const store = { checkpoint: undefined, deliveries: [] };
  const sink = {
    splitBytes: 16 << 20,
    open: async () => store.checkpoint,
    deliver: async (messages, checkpoint) => {
      fault("before", messages);
      store.deliveries.push(messages.map(({ json }) => JSON.parse(json)));
      store.checkpoint = checkpoint;
      fault("after", messages);
    },
    close: async () => undefined,
  };
  return { store, sink };
}

function run(graph, sink, subscription = {}, options = {}) {
  return new SinkRunner({
    subscribe: async () => subscriptionTo(graph, subscription),
    connect: () => sink,
    once: true,
    stop: new AbortController().signal,
    pause: async () => undefined,
    log: pino({ level: "silent" }),
    onDelivered: () => undefined,
    onRetry: () => undefined,
    ...options,
  }).feed();
}

const brief = (store) =>
  store.deliveries
    .flat()
    .map((event) => (event.id ? `${event.op} ${event.id}${event.last ? " last" : ""}` : (event.op ?? "commit")));

describe("the worker", () => {
  it.each([
    Object.assign(new Error("too many open files"), { code: "EMFILE" }),
    new Error("lance error: LanceError(IO): Too many open files (os error 24)"),
  ])("tries again after a passing failure of its source: %s", async (failure) => {
    const graph = await newItems();
    await put(graph, items(1, "a"));
    vi.spyOn(graph.source, "head").mockRejectedValueOnce(failure);
    const { store, sink } = memorySink();
    await run(graph, sink);
    expect(brief(store)).toContain("insert k0");
  });

  it("sends a snapshot between its markers, then each commit's events and its marker", async () => {
    const graph = await newItems();
    const seed = await put(graph, items(2, "a"));
    const { store, sink } = memorySink();
    await run(graph, sink);
    const next = await put(graph, [...items(1, "b"), { type: "Item", id: "k1", op: "delete" }]);
    await put(graph, items(1, "b"));
    await run(graph, sink);
    await run(graph, sink);

    expect(brief(store)).toEqual([
      "snapshot_begin",
      "insert k0",
      "insert k1",
      "snapshot_end",
      "update k0",
      "delete k1 last",
      "commit",
      "commit",
    ]);
    const [begin, row, , end, update, , marker, empty] = store.deliveries.flat();
    expect([row.snapshot, end.snapshot, update.snapshot]).toEqual([begin.snapshot, begin.snapshot, undefined]);
    expect([row, update, marker].map(({ cause }) => cause.graph_commit_id)).toEqual([seed, next, next]);
    expect([marker.counts, empty.counts]).toEqual([
      [{ kind: "node", type: "Item", inserted: 0, updated: 1, deleted: 1 }],
      [],
    ]);
  });

  it("fixes `now` on its first run, even if that run delivers nothing", async () => {
    const graph = await newItems();
    await put(graph, items(1, "a"));
    const { store, sink } = memorySink();
    await run(graph, sink, { start: "now" });
    await put(graph, items(1, "b"));
    await run(graph, sink, { start: "now" });
    expect(brief(store)).toEqual(["update k0 last", "commit"]);
  });

  it("keeps a commit in one delivery until it passes the split size", async () => {
    const graph = await newItems();
    await put(graph, items(1, "a"));
    await put(graph, items(20_000, "b"));
    const sizes = async (splitBytes) => {
      const { store, sink } = memorySink();
      await run(graph, { ...sink, ...(splitBytes && { splitBytes }) }, { start: "beginning" });
      return store.deliveries.map((delivery) => delivery.length);
    };
    expect(await sizes(undefined)).toEqual([0, 2, 20_001]);
    expect(await sizes(1)).toEqual([0, 2, 8191, 8192, 3618]);
  });

  it("delivers each message once, whichever step fails", async () => {
    const wide = (count, letter) => items(count, letter.repeat(1 << 20));
    const deliver = async (failAt) => {
      const graph = await newItems();
      await put(graph, wide(4, "a"));
      let step = 0;
      const { store, sink } = memorySink(() => {
        if (++step === failAt) throw unavailable();
      });
      await run(graph, sink, { splitBytes: 1 });
      await put(graph, wide(2, "b"));
      await put(graph, items(1, "c"));
      await run(graph, sink, { splitBytes: 1 });
      return { steps: step, output: [brief(store), store.deliveries.flat().map(({ counts }) => counts)] };
    };
    const clean = await deliver(0);
    expect(clean.steps).toBeGreaterThanOrEqual(10);
    const steps = Array.from({ length: clean.steps }, (_, index) => index + 1);
    for (const failAt of sample(steps, 4)) expect((await deliver(failAt)).output).toEqual(clean.output);
  });

  it("goes on to the newest commit after resuming inside an older one", async () => {
    const graph = await newItems();
    await put(graph, items(9000, "a"));
    const { store, sink } = memorySink();
    const stop = new AbortController();
    await run(
      graph,
      sink,
      { start: "beginning", splitBytes: 1 },
      { stop: stop.signal, onDelivered: () => stop.abort() },
    );
    expect(JSON.parse(store.checkpoint).phase).toBe("commit");
    await put(graph, items(1, "b"));
    await run(graph, sink);
    expect(brief(store).slice(8999)).toEqual(["insert k999 last", "commit", "update k0 last", "commit"]);
  });

  it("delivers the commits before an oversized record, and none after it", async () => {
    const graph = await newItems();
    for (const text of ["a", "big", "c"]) await put(graph, items(1, text));
    const { store, sink } = memorySink((_, messages) => {
      if (messages.some(({ json }) => json.includes('"big"')))
        throw new GraphfeedError("payload_too_large", "too large");
    });
    expect((await refusal(run(graph, sink, { start: "beginning" }))).message).toBe("too large");
    expect(brief(store)).toEqual(["insert k0 last", "commit"]);
  });

  it("backs off from a sink that is down, and with `once` gives up", async () => {
    const pauses = [];
    const { sink } = memorySink(() => {
      throw unavailable();
    });
    expect((await refusal(run(await newItems(), sink, {}, { pause: async (ms) => pauses.push(ms) }))).message).toBe(
      "down",
    );
    expect(pauses).toHaveLength(4);
    expect(pauses).toEqual(pauses.toSorted((a, b) => a - b));
  });

  it.each([
    ["", "damaged"],
    ['{"format":1,"phase":"stream","cur', "damaged"],
    ['{"format":1,"phase":"stream"}', "damaged"],
    ["null", "damaged"],
    ['{"format":1,"phase":"stream","cursor":"abc"}', "change cursor rejected"],
    ['{"format":3}', "from a newer graphfeed"],
  ])("stops at the checkpoint %j, and never starts again by itself", async (checkpoint, message) => {
    const { store, sink } = memorySink();
    store.checkpoint = checkpoint;
    expect((await refusal(run(await newItems(), sink))).message).toContain(message);
    expect(store).toEqual({ checkpoint, deliveries: [] });
  });
});
