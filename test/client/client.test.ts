import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname, resolve } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { createClient, GraphfeedError } from "../../src/client/index.js";
import { freeAddresses } from "../rig/ports.js";
import { item, newShop, newShopWithGap, served } from "../server/shop.js";
import { ROOT, startNode } from "../support/command.js";
import { put, refusal } from "../support/graphs.js";

const idsIn = ({ changes }) => changes.map(({ id }) => id);
async function collect(blocks) {
  const all = [];
  for await (const block of blocks) all.push(block);
  return all;
}

/** It passes each connection on, and cuts every second answer off in its middle. */
async function flaky(url) {
  let answers = 0;
  const proxy = createServer((client) => {
    const server = connect(Number(new URL(url).port), "127.0.0.1");
    for (const [one, other] of [
      [client, server],
      [server, client],
    ])
      one.on("error", () => undefined).on("close", () => other.end());
    client.pipe(server);
    server.on("data", (bytes) =>
      ++answers % 2 === 0 ? client.end(bytes.subarray(0, bytes.length - 20)) : client.write(bytes),
    );
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  return `http://127.0.0.1:${proxy.address().port}`;
}

describe("graphfeed/client", () => {
  it("exports these names, and imports nothing but its own files", async () => {
    const script = 'console.log(Object.keys(await import("graphfeed/client")).join())';
    expect((await startNode(["--input-type=module", "-e", script], { cwd: ROOT }).ended).stdout).toBe(
      "GraphfeedError,createClient\n",
    );
    const files = new Set([`${ROOT}dist/src/client/index.js`]);
    for (const file of files) {
      const code = readFileSync(file, "utf8");
      expect(code, file).not.toMatch(/\bBuffer\b|\bprocess\./);
      for (const [, name] of code.matchAll(/^(?:import|export) .* from "(.*)";$/gm)) {
        expect(name, file).toMatch(/^\./);
        files.add(resolve(dirname(file), name));
      }
    }
    expect(files.size).toBeGreaterThan(5);
  });

  it("follows whole blocks through pages and broken connections, with every digit", async () => {
    const { graph, commits } = await newShop();
    const client = createClient({ url: await flaky((await served(graph)).url), graph: "shop" });
    const [blocks, retries] = [[], []];
    for await (const block of client.follow({
      start: "beginning",
      limit: 1,
      onRetry: (error) => retries.push(error.code),
    })) {
      if (blocks.push(block) === 3) void put(graph, [item("new")]);
      if (blocks.length === 4) break;
    }
    expect(blocks.slice(0, 3).map(({ cause }) => cause.graph_commit_id)).toEqual(commits);
    expect(blocks.map((block) => idsIn(block).sort())).toEqual([
      ['["b","top"]', "a", "b", "top"],
      ["a"],
      ['["b","top"]', "b"],
      ["new"],
    ]);
    const [{ before, after }] = blocks[1].changes;
    expect([before.properties.count, after.properties.count]).toEqual([9007199254740992n, 9007199254740993n]);
    expect([retries.length > 3, new Set(retries)]).toEqual([true, new Set(["service_unavailable"])]);
  });

  it("gives each block the cursor that resumes after it, and with split only a block's last piece", async () => {
    const { graph, commits } = await newShop();
    const client = createClient({ url: (await served(graph)).url, graph: "shop" });
    const until = commits[2];
    const blocks = await collect(client.follow({ start: "beginning", until }));
    for (const [index, { cursor }] of blocks.entries())
      expect(await collect(client.follow({ cursor, until }))).toEqual(blocks.slice(index + 1));
    const pieces = await collect(client.follow({ start: "beginning", until: commits[0], limit: 3, split: true }));
    expect(pieces.map(({ changes, cursor }) => [changes.length, cursor])).toEqual([
      [3, undefined],
      [1, blocks[0].cursor],
    ]);
  });

  it("ends quietly on its signal while it waits", async () => {
    const { url } = await served((await newShop()).graph);
    expect(await collect(createClient({ url, graph: "shop" }).follow({ signal: AbortSignal.timeout(200) }))).toEqual(
      [],
    );
  });

  it("throws typed errors, and retries only what may pass", async () => {
    const { graph, lost } = await newShopWithGap();
    const { url } = await served(graph, { ines: "secret" });
    const failure = (request, address = {}) =>
      refusal(collect(createClient({ url, graph: "shop", token: "secret", ...address }).follow(request)));
    const gap = await failure({ start: "beginning" });
    expect([gap instanceof GraphfeedError, gap.code, gap.details.change_feed_gap.first_unreadable_commit_id]).toEqual([
      true,
      "change_feed_gap",
      lost,
    ]);
    expect([gap.rejectsCursor, (await failure({ cursor: "x" })).rejectsCursor]).toEqual([false, true]);
    expect((await failure({}, { token: "wrong" })).code).toBe("unauthorized");
    expect((await failure({ retries: 1 }, { url: `http://${await freeAddresses(1)}` })).code).toBe(
      "service_unavailable",
    );
  });

  it("writes and reads as the library does", async () => {
    const client = createClient({ url: (await served((await newShop()).graph)).url, graph: "shop" });
    const { commit } = await client.load('{"type":"Item","data":{"sku":"é","count":-9007199254740993}}');
    expect((await client.commitChanges(commit.graph_commit_id)).changes).toMatchObject([
      { id: "é", after: { properties: { count: -9007199254740993n } } },
    ]);
    expect(await client.sinks()).toEqual({ sinks: [] });
  });
});
