/** Sinks whose source is another graphfeed, held against the same sinks on the store. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { item, newShop, SCHEMA, served } from "../server/shop.js";
import { describeWithPylance } from "../rig/pylance.js";
import { exported, inProcess, lancePlace } from "../support/mirrors.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems, soon } from "../support/workers.js";
import { listening } from "./omnigraph-stand-in.js";

const VIEWS = {
  plain: { start: "beginning" },
  snapshot: {},
  viewed: { exclude: ["Item.price"], changed: true, int64: "string", type: ["Item"] },
};

function fileSinks(source, sinks) {
  const folder = tempFolder();
  const entries = Object.entries(sinks).map(([name, sink]) => [name, { ...sink, file: { path: join(folder, name) } }]);
  return {
    ...configured(source, Object.fromEntries(entries)),
    lines: (name) => linesOf(readFileSync(join(folder, name), "utf8").replace(/"snapshot":"\w+"/g, '"snapshot":""')),
  };
}

/** Passes requests on, and notes their URLs. Without `accepts`, the server behind it answers only in JSON, as older ones do. */
async function gateway(url, accepts) {
  const seen = [];
  const address = await listening(async (request, response) => {
    seen.push(request.url);
    const { method, headers } = request;
    const body = method === "GET" ? undefined : await buffer(request);
    const sent = { "Content-Type": headers["content-type"] ?? "", ...(accepts && { Accept: headers.accept }) };
    const answer = await fetch(url + request.url, {
      method,
      body,
      headers: method === "GET" ? { Accept: sent.Accept ?? "*/*" } : sent,
    }).catch(() => undefined);
    if (answer === undefined) return void response.destroy();
    const kept = ["content-type", "omnigraph-http-api"].map((name) => [name, answer.headers.get(name)]);
    response.writeHead(answer.status, Object.fromEntries(kept)).end(Buffer.from(await answer.arrayBuffer()));
  });
  return { seen, source: { server: address, graph: "shop" } };
}

describe.each([
  ["typed pages", true],
  ["only JSON", false],
])("a graphfeed that sends %s", (_, accepts) => {
  const itOnSample = oneTestIn(2, Number(!accepts));

  itOnSample("gives each sink what the store gives it, across a schema change", async () => {
    const { graph } = await newShop();
    const { source } = await gateway((await served(graph)).url, accepts);
    const [local, remote] = [fileSinks(graph, VIEWS), fileSinks(source, VIEWS)];
    const catchUp = () => Promise.all([local.once(), remote.once()]);
    await catchUp();
    await put(graph, [item("a", { price: 2 }), item("c", { weight: 0.1 })], "upsert");
    await graph.applySchema({
      schema_source: SCHEMA.replace("note: String?", 'remark: String? @rename_from("note")  day: Date?'),
    });
    await put(graph, [item("c", { remark: "é", day: "2026-01-02" })]);
    await catchUp();
    // A baseline in JSON does not tell the ids of its types, which also give their order.
    const shown = (lines) =>
      accepts ? lines : lines.map((line) => line.replace(/"type":\{"id":"[^"]*"|"counts":.*/, "")).sort();
    for (const name of Object.keys(VIEWS)) {
      expect(shown(remote.lines(name)), name).toEqual(shown(local.lines(name)));
      expect(remote.lines(name).filter((line) => !line.includes('"snapshot"'))).toEqual(
        local.lines(name).filter((line) => !line.includes('"snapshot"')),
      );
      expect(remote.lines(name).join()).toContain("rename_property");
    }
  });

  itOnSample("is asked with long polls, and its sink's lag is known", async () => {
    const { graph, commits } = await newShop();
    const { source, seen } = await gateway((await served(graph)).url, accepts);
    const sinks = fileSinks(source, { out: { start: `after:${commits[0]}` } });
    await sinks.once();
    await put(graph, [item("new")]);
    expect(await sinks.status("out")).toMatchObject({ commit_id: commits[2], lag_commits: 1 });
    const worker = await sinks.launch("worker");
    await soon(() => expect(seen.some((url) => /wait=[1-9]/.test(url))).toBe(true));
    await put(graph, [item("newer")]);
    await soon(() => expect(sinks.lines("out").at(-1)).toContain('"newer"'));
    expect((await worker.stop()).code).toBe(0);
  });
});

it("lets a sink move from the store to the server with its checkpoint", async () => {
  const { graph, commits } = await newShop();
  const sinks = { out: { start: "beginning", file: { path: join(tempFolder(), "out") } } };
  const local = configured(graph, sinks);
  await local.once();
  const moved = configured({ server: (await served(graph)).url, graph: "shop" }, sinks, {}, local.folder);
  expect(await moved.status("out")).toMatchObject({ commit_id: commits[2], lag_commits: 0 });
  await put(graph, [item("new")]);
  await moved.once();
  expect(linesOf(readFileSync(sinks.out.file.path, "utf8"))).toHaveLength(8);
});

it("follows a table behind a server, and meets its cleanup as a gap", async () => {
  const { open, upsert, cleanUp } = await newTable(docs([1, 2]));
  const { url } = await served(await open());
  const sinks = fileSinks({ server: url, graph: "shop" }, { leap: { on_gap: "snapshot" } });
  await sinks.once();
  await upsert(docs([2], "b"));
  await sinks.once();
  await upsert(docs([3]));
  await cleanUp();
  await sinks.once();
  const snapshot = (...ids) => ["snapshot_begin", ...ids.map((id) => `insert ${id}`), "snapshot_end"];
  expect(briefly(sinks.lines("leap").map((line) => JSON.parse(line)))).toEqual([
    ...snapshot(1, 2),
    "update 2",
    ...snapshot(1, 2, 3),
  ]);
});

describeWithPylance("a mirror of a server that answers only in JSON", () => {
  it("follows its changes, and keeps every column through a schema step without rows", async () => {
    const [graph, place] = [await newItems(), lancePlace()];
    await put(graph, items("a", 1, "kept"));
    const { source } = await gateway((await served(graph)).url, false);
    const worker = await inProcess(configured(source, { m: place.config }));
    await worker.once();
    await put(graph, items("b"));
    await worker.once();
    expect(worker.warnings).toEqual([]);
    await graph.applySchema({ schema_source: "node Item { key: String @key  n: I64?  text: String?  more: I32? }" });
    await worker.once();
    expect(await place.tables()).toEqual(await exported(graph));
  });
});
