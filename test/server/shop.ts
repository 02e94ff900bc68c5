/** A small graph, and a server for it in this process. */
import { readdirSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { afterAll } from "vitest";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { Access } from "../../src/server/access.js";
import { startServer } from "../../src/server/api-server.js";
import { newGraph, put, reopen } from "../support/graphs.js";

export const SCHEMA = `
node Item { sku: String @key  count: I64?  price: F64?  weight: F32?  note: String? }
node Shelf { name: String @key }
edge Sits: Item -> Shelf { @key(@src, @dst) }
`;

export function item(sku: string, data = {}) {
  return { type: "Item", data: { sku, ...data } };
}

/** Three commits after the first: four inserts; an update; a delete that takes an edge with it. */
export async function newShop() {
  const graph = await newGraph(SCHEMA);
  const commits = [
    await put(graph, [
      '{"type":"Item","data":{"sku":"a","count":9007199254740992,"price":3,"weight":0.1}}',
      item("b", { note: "é😀" }),
      { type: "Shelf", data: { name: "top" } },
      { edge: "Sits", from: "b", to: "top" },
    ]),
    await put(graph.as("ines"), ['{"type":"Item","data":{"sku":"a","count":9007199254740993,"price":1e21}}'], "upsert"),
    await put(graph, [{ type: "Item", id: "b", op: "delete" }]),
  ];
  return { graph, commits, path: graph.uri };
}

/**
 * A graph whose shelves' data files are gone. Its items, which an export sends first, fill many chunks. With
 * `headSurvives`, later commits have replaced the shelves, so that a baseline can be taken.
 */
export async function newShopWithGap({ headSurvives = false } = {}) {
  const graph = await newGraph(SCHEMA);
  const many = (record) => Array.from({ length: 1000 }, (_, index) => record(`${index}`.padEnd(1200, "x")));
  const readable = await put(graph, many(item));
  const data = join(graph.uri, "data");
  const kept = readdirSync(data);
  const lost = await put(
    graph,
    many((name) => ({ type: "Shelf", data: { name } })),
  );
  const doomed = readdirSync(data).filter((name) => !kept.includes(name));
  if (headSurvives) {
    await put(graph, [{ type: "Shelf", data: { name: "new" } }], "overwrite");
    await optimize(graph.store, undefined);
  }
  for (const name of doomed) rmSync(join(data, name), { recursive: true });
  return { graph: await reopen(graph.uri), path: graph.uri, readable, lost };
}

const servers = [];
afterAll(() => Promise.all(servers.splice(0).map((server) => server.close())));

/** Serves the graph as `shop`. `logs` collects the log's lines. */
export async function served(graph, tokens: Record<string, string> = {}, limits = {}) {
  const logs = [];
  const log = pino({ level: "debug" }, { write: (line) => logs.push(JSON.parse(line)) });
  const server = await startServer({
    graphs: new Map([["shop", graph]]),
    access: new Access(new Map(Object.entries(tokens))),
    telemetry: { log, metrics: new Registry() },
    bind: "127.0.0.1:0",
    limits,
  });
  servers.push(server);
  const url = `http://${server.address}`;
  /** A path without a leading slash is under the graph. */
  const send = (path: string, init?) => fetch(path.startsWith("/") ? url + path : `${url}/graphs/shop/${path}`, init);
  const ask = async (path: string, init?) => {
    const response = await send(path, init);
    const text = await response.text();
    const isJson = text !== "" && response.headers.get("content-type")?.startsWith("application/json");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  };
  return { url, logs, send, ask, close: server.close };
}

export function json(body: unknown, headers = {}) {
  return { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) };
}

export function ndjson(body: string | Buffer, headers = {}) {
  return { method: "POST", headers: { "Content-Type": "application/x-ndjson", ...headers }, body };
}

/** A connection for what `fetch` will not send. `answer` is all that arrives before it closes. */
export function rawConnection(url: string) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").setEncoding("utf8");
  const answer = new Promise<string>((resolve, reject) => {
    let text = "";
    socket.on("data", (piece) => (text += piece));
    socket.on("close", () => resolve(text)).on("error", reject);
  });
  return { socket, answer };
}
