import { pino } from "pino";
import { describe, expect, it, vi } from "vitest";
import { lanceFailure } from "../../connectors/lance/lance-failure.js";
import { GraphfeedError } from "../../feed/errors.js";
import { follow } from "../../src/client/follow.js";
import { fileError } from "../../connectors/objects/file-error.js";
import { SinkRunner } from "../../src/worker/sink-runner.js";
import { put, refusal } from "../support/graphs.js";
import { subscriptionTo } from "../support/subscriptions.js";
import { items, newItems } from "../support/workers.js";

const errno = (code, number) => Object.assign(new Error(`${code}: /secret/place`), { code, errno: number });

/** The number of attempts that a run with `once` makes while one of its steps keeps failing. */
async function attempts(step, failure) {
  const graph = await newItems();
  let count = 0;
  const reach = (name) => {
    if (name === step) throw (count++, failure);
  };
  const sink = {
    splitBytes: 1 << 20,
    open: async () => reach("open"),
    deliver: async () => reach("deliver"),
    close: () => Promise.reject(new Error("closing fails too")),
  };
  const runner = new SinkRunner({
    subscribe: async () => (reach("subscribe"), subscriptionTo(graph, { start: "now" })),
    connect: () => (reach("connect"), sink),
    once: true,
    stop: new AbortController().signal,
    pause: async () => undefined,
    log: pino({ level: "silent" }),
    onDelivered: () => undefined,
    onRetry: () => undefined,
  });
  expect(await refusal(runner.feed())).toBe(failure);
  return count;
}

describe.each(["connect", "subscribe", "open", "deliver"])("a failure to %s", (step) => {
  it.each([
    new Error("nobody foresaw this"),
    new GraphfeedError("internal", "an internal error without a reason"),
    new GraphfeedError("outcome_unknown", "a write got no answer"),
    fileError("read", "ca.pem", errno("EMFILE", -24)),
    lanceFailure(new Error("words that a later Lance has")),
  ])("is retried: %s", async (failure) => expect(await attempts(step, failure)).toBe(5));

  it.each([
    new GraphfeedError("internal", "damage", { reason: "damaged" }),
    new GraphfeedError("unauthorized", "a wrong password"),
    fileError("read", "ca.pem", errno("ENOENT", -2)),
  ])("stops the sink at once: %s", async (failure) => expect(await attempts(step, failure)).toBe(1));
});

it("a follower of a local source retries a passing error of the system", async () => {
  const graph = await newItems();
  const until = await put(graph, items("a"));
  vi.spyOn(graph.source, "head").mockRejectedValueOnce(errno("EIO", -5));
  const [retried, ids] = [[], []];
  for await (const { changes } of follow(graph, { start: "beginning", until, onRetry: (error) => retried.push(error) }))
    ids.push(...changes.map(({ id }) => id));
  expect(ids).toEqual(["a"]);
  expect(retried).toMatchObject([{ code: "service_unavailable", message: expect.not.stringContaining("secret") }]);
});
