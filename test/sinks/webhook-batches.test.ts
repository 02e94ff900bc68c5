/** The positions that a webhook's batches name, and their size for a receiver that is slow. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, it, onTestFinished } from "vitest";
import { Deployment } from "../../src/app/deployment.js";
import { readConfig } from "../../src/config/read-config.js";
import { ConfiguredSink } from "../../src/worker/configured-sink.js";
import { resetSink } from "../../src/worker/move-sink.js";
import { SinkRunner } from "../../src/worker/sink-runner.js";
import { put, refusal } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { range } from "../support/tables.js";
import { briefly, configured, items, newItems } from "../support/workers.js";

async function hooked(sink, webhook = {}, answer?) {
  const receiver = await startReceiver(answer);
  onTestFinished(receiver.stop);
  const graph = await newItems();
  const config = configured(graph, { hook: { ...sink, webhook: { url: receiver.url, secret: SECRET, ...webhook } } });
  const open = async () => new ConfiguredSink(new Deployment(await readConfig(config.path)), "hook");
  /** As `worker --once`, without the pauses between attempts. */
  const run = async (adapt = (subscription) => subscription) => {
    const hook = await open();
    const ignore = async () => undefined;
    await new SinkRunner({
      ...{
        subscribe: async () => adapt(await hook.subscribe()),
        connect: () => hook.connect(),
        once: true,
        log: pino({ level: "silent" }),
      },
      ...{ stop: new AbortController().signal, pause: ignore, onDelivered: ignore, onRetry: ignore },
    }).feed();
  };
  const spans = (requests = receiver.requests.filter(({ accepted }) => accepted)) =>
    requests.map(({ headers }) => [headers["graphfeed-previous-position"], headers["graphfeed-position"]]);
  const loseState = () => rmSync(join(config.folder, "graphfeed-state"), { recursive: true });
  return { receiver, graph, run, spans, loseState, reset: async (start) => resetSink(await open(), start) };
}

const sizeOf = ({ body }) => JSON.parse(body).events.length;
const never = () => new Promise(() => undefined);

it.each(["beginning", "snapshot"])(
  "repeats an unanswered batch from the %s as it was, although pages have become shorter",
  async (start) => {
    const { receiver, graph, run } = await hooked({ start }, { batch_events: 3 }, (_, count) =>
      count === 3 ? 410 : undefined,
    );
    for (const keys of ["ab", "cdefg", "hijk"]) await put(graph, items(keys));
    await refusal(run());
    await run(({ feed, ...rest }) => {
      const short = (read) => (request) => feed[read]({ ...request, limit: 2 });
      return { ...rest, feed: { poll: short("poll"), snapshot: short("snapshot") } };
    });
    expect(receiver.requests[3].id).toBe(receiver.requests[2].id);
    expect(receiver.events().flatMap(({ id }) => id ?? [])).toEqual([..."abcdefghijk"]);
  },
);

describe("a webhook's positions", () => {
  it("show the hole that lost state leaves, and the commit to reset the sink to", async () => {
    const { receiver, graph, run, spans, loseState, reset } = await hooked({ start: "now" });
    const start = await put(graph, items("0"));
    await run();
    const a = await put(graph, items("a"));
    await run();
    const b = await put(graph, items("b"));
    loseState();
    await run();
    const c = await put(graph, items("c"));
    await run();
    await reset(`after:${a}`);
    await run();
    expect(spans()).toEqual([
      [start, a],
      [b, c],
      [a, c],
    ]);
    expect(receiver.requests.map(({ body }) => Object.keys(JSON.parse(body)).join())).toEqual(Array(3).fill("events"));
  });

  it("show no hole for commits without events, or for lost state that skipped nothing", async () => {
    const { graph, run, spans, loseState, reset } = await hooked({ start: "now", op: ["insert"] });
    const start = await put(graph, items("0"));
    await run();
    const a = await put(graph, items("a"));
    await put(graph, items("a", 1));
    await run();
    await put(graph, items("a", 2));
    await run();
    await reset("checkpoint");
    const b = await put(graph, items("b"));
    await run();
    loseState();
    await run();
    const c = await put(graph, items("c"));
    await run();
    expect(spans()).toEqual([
      [start, a],
      [a, b],
      [b, c],
    ]);
  });

  it("chain through retries, snapshots and commits that are split between batches and deliveries", async () => {
    const failing = (_, n) => (n % 3 === 0 ? 503 : 204);
    const { receiver, graph, run, spans, reset } = await hooked({}, { batch_events: 3, batch_bytes: 1 << 30 }, failing);
    const first = await put(graph, items("ab"));
    await run();
    // Four of these fill a page, so the commit takes two deliveries.
    const second = await put(graph, items("cdefg", 0, "x".repeat(950_000)));
    await run();
    const third = await put(
      graph,
      [..."bcdefg"].map((id) => ({ type: "Item", id, op: "delete" })),
    );
    await reset("snapshot");
    await run();

    const snapshot = `snapshot-${receiver.events()[0].snapshot}`;
    const chain = ["none", `${snapshot}+2`, first, `${first}+3`, `${first}+4`, second, third];
    expect(spans()).toEqual(chain.slice(1).map((position, at) => [chain[at], position]));
    const retried = receiver.requests.flatMap((request, at) => (request.accepted ? [] : [at]));
    expect(spans(retried.map((at) => receiver.requests[at + 1]))).toEqual(
      spans(retried.map((at) => receiver.requests[at])),
    );
    expect(retried).toHaveLength(2);
  });
});

describe("a webhook's batches", () => {
  const keys = (count) => range(count, 1000).map(String);

  it.each([
    ["does not answer", never],
    ["answers 504 to", () => 504],
  ])("shrink for a receiver that %s large ones", async (_, refuse) => {
    const answer = (request) => (sizeOf(request) > 3 ? refuse() : 204);
    const { receiver, graph, run } = await hooked({ start: "beginning" }, { timeout_ms: 250 }, answer);
    await put(graph, items(keys(10)));
    await run();
    expect(briefly(receiver.events())).toEqual(keys(10).map((key) => `insert ${key}`));
  });

  it("stay whole for a receiver that answers nothing, since it may have handled them", async () => {
    let isStuck = true;
    const { receiver, graph, run } = await hooked({ start: "beginning" }, {}, () => (isStuck ? 504 : 204));
    await put(graph, items(keys(10)));
    expect((await refusal(run())).code).toBe("service_unavailable");
    isStuck = false;
    await run();
    expect(receiver.requests.map(sizeOf)).toEqual([10, 10, 10, 0, 0, 10]);
  });

  it("grow again once the receiver takes more", async () => {
    const answer = (request, n) => (n < 10 && sizeOf(request) > 1 ? 413 : 204);
    const { receiver, graph, run } = await hooked({ start: "beginning" }, {}, answer);
    await put(graph, items(keys(200)));
    await run();
    const sizes = receiver.requests.filter(({ accepted }) => accepted).map(sizeOf);
    expect([sizes[0], Math.max(...sizes) >= 4, receiver.events().length]).toEqual([1, true, 200]);
  });
});
