import { describe, expect, it, onTestFinished } from "vitest";
import { put } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems, soon } from "../support/workers.js";

const itOnSample = oneTestIn(3);

async function hooked(answer, webhook = {}, sink = {}, path = "/") {
  const receiver = await startReceiver(answer);
  onTestFinished(receiver.stop);
  const graph = await newItems();
  const hook = { start: "beginning", ...sink, webhook: { url: receiver.url + path, secret: SECRET, ...webhook } };
  return { receiver, graph, worker: configured(graph, { hook }) };
}

describe("a webhook", () => {
  it("gets a refused batch again under the same id, and no accepted one twice", async () => {
    const { receiver, graph, worker } = await hooked(
      async (_, n) => {
        if (n === 2) await put(graph, items("d"));
        return [204, 500, [302, { location: "/elsewhere" }], 400][n - 1];
      },
      { batch_events: 2 },
    );
    await put(graph, items("abc"));
    await worker.once();
    const sent = receiver.requests.map(({ body }) =>
      JSON.parse(body)
        .events.map(({ id }) => id)
        .join(""),
    );
    expect(sent).toEqual(["ab", "c", "c", "c", "c", "d"]);
    expect(new Set(receiver.requests.map(({ id }) => id)).size).toBe(3);
    expect(receiver.requests.every(({ id, path }) => !id.includes(".") && path === "/")).toBe(true);
  });

  itOnSample("gets an interrupted snapshot at one commit, however often every other request fails", async () => {
    const { receiver, graph, worker } = await hooked(
      async (_, n) => {
        if (n === 2) await put(graph, [{ type: "Item", id: "a", op: "delete" }]);
        return n % 2 === 0 ? 503 : 204;
      },
      { batch_events: 1 },
      { start: "snapshot" },
    );
    await put(graph, items("abcde"));
    await worker.once();
    expect(briefly(receiver.events())).toEqual([
      "snapshot_begin",
      ...[..."abcde"].map((id) => `insert ${id}`),
      "snapshot_end",
      "delete a",
    ]);
  });

  it("is left alone for as long as Retry-After says", async () => {
    const { graph, worker } = await hooked(() => [429, { "retry-after": "120" }]);
    await put(graph, items("a"));
    const running = await worker.launch("worker");
    await running.printed("stderr", /"retry_in_ms":120000,.*answered 429/);
    expect((await running.stop()).code).toBe(0);
  });

  it("is stopped by a 410, and no message shows its path, its secret or its headers", async () => {
    const headers = { Authorization: "Bearer hunter2" };
    const { receiver, graph, worker } = await hooked(() => 410, { headers }, {}, "/hunter2?key=hunter2");
    await put(graph, items("a"));
    const { code, stderr } = await worker.run("worker", "--once");
    expect([code, receiver.requests.length, receiver.requests[0].headers.authorization]).toEqual([
      1,
      1,
      "Bearer hunter2",
    ]);
    expect(stderr).toContain("answered 410");
    expect(stderr + JSON.stringify(await worker.status("hook"))).not.toMatch(/hunter2|whsec/);
  });

  itOnSample("gets smaller batches after a 413, and the policy for an event that is too large alone", async () => {
    const limited = ({ body }) => (body.length > 1500 ? 413 : 204);
    const records = [...items("abcdef"), ...items("g", 0, "x".repeat(2000)), ...items("h")];
    const lenient = await hooked(limited, {}, { oversized: "reference" });
    await put(lenient.graph, records);
    await lenient.worker.once();
    expect(
      lenient.receiver
        .events()
        .map(({ id, truncated }) => (truncated ? id.toUpperCase() : id))
        .join(""),
    ).toBe("abcdefGh");

    const strict = await hooked(limited);
    await put(strict.graph, records);
    expect((await strict.worker.run("worker", "--once")).stderr).toMatch(/stopped: the insert of node Item "g" .*413/);
    expect(
      strict.receiver
        .events()
        .map(({ id }) => id)
        .join(""),
    ).toBe("abcdef");
  });

  it("is signed with each secret, so that one can be replaced", async () => {
    const { receiver, graph, worker } = await hooked(undefined, { secret: [`whsec_${"A".repeat(32)}`, SECRET] });
    await put(graph, items("a"));
    await worker.once();
    expect(receiver.requests[0].headers["webhook-signature"]).toMatch(/^v1,\S+ v1,\S+$/);
  });

  itOnSample("that never answers times out, and holds up neither another sink nor a stop", async () => {
    const receiver = await startReceiver(({ path }) => (path === "/mute" ? new Promise(() => undefined) : 204));
    onTestFinished(receiver.stop);
    const graph = await newItems();
    const hook = (path) => ({
      start: "beginning",
      webhook: { url: receiver.url + path, secret: SECRET, timeout_ms: 1500 },
    });
    const running = await configured(graph, { mute: hook("/mute"), well: hook("/") }).launch("worker");
    for (const key of "abc") await put(graph, items(key));
    await soon(() => expect(briefly(receiver.events())).toEqual(["insert a", "insert b", "insert c"]));
    await running.printed("stderr", /no answer in 1500 ms/);
    expect(await running.metric('sink_lag_commits{sink="mute"}')).toBe(3);
    expect(await running.metric('sink_lag_seconds{sink="mute"}')).toBeGreaterThan(0);
    expect(await running.metric('sink_state{sink="mute",state="retrying"}')).toBe(1);
    expect(await running.metric('sink_retries_total{sink="mute"}')).toBeGreaterThan(0);
    expect(await running.metric('sink_lag_commits{sink="well"}')).toBe(0);
    expect(await running.metric('sink_bytes_total{sink="well"}')).toBe(
      receiver.events().reduce((sum, event) => sum + JSON.stringify(event).length, 0),
    );
    expect(await running.metric('source_derivation_seconds_count{source="g"}')).toBeGreaterThanOrEqual(3);
    expect((await running.stop()).code).toBe(0);
  });

  it("finishes the delivery in flight on SIGTERM, so that nothing is sent twice", async () => {
    const { receiver, graph, worker } = await hooked(async () => {
      running.child.kill("SIGTERM");
      await running.printed("stderr", /stopping/);
    });
    const running = await worker.launch("worker");
    await put(graph, items("a"));
    expect((await running.ended).code).toBe(0);
    await worker.once();
    expect(receiver.requests).toHaveLength(1);
  });

  it("gets a schema change as an event before its commit's changes", async () => {
    const receiver = await startReceiver();
    onTestFinished(receiver.stop);
    const { db, owner } = await newTable(docs([1]));
    await owner.addColumns([{ name: "n", valueSql: "1" }]);
    const hook = { start: "after:v1", webhook: { url: receiver.url, secret: SECRET } };
    await configured({ lancedb: db, table: "docs" }, { hook }).once();
    expect(briefly(receiver.events())).toEqual(["schema", "update 1"]);
    expect(receiver.events()[0].steps).toMatchObject([{ kind: "add_property", property_name: "n" }]);
  });
});
