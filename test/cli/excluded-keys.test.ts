import { describe, expect, it } from "vitest";
import { keyExclusionWarnings } from "../../src/api/key-exclusions.js";
import { served } from "../server/shop.js";
import { graphfeed } from "../support/command.js";
import { newGraph } from "../support/graphs.js";
import { newTable } from "../support/tables.js";
import { configured } from "../support/workers.js";

const SCHEMA = `
interface Mailed { email: String @key }
node Customer implements Mailed { name: String? }
node Order { shop: String  number: I64  email: String?  @key(shop, number) }
edge Knows: Customer -> Customer { since: I64  note: String?  @key(@src, @dst, since) }`;

const named = (warnings) => warnings.map((warning) => /^excluding "(.*)" does not hide it/.exec(warning)[1]);

describe("excluding a key property", () => {
  it.each([
    [["*.email"], ["Customer.email"]],
    [
      ["Order.number", "Order.email", "knows.since"],
      ["Order.number", "Knows.since"],
    ],
    [["Customer.name", "Knows.note"], []],
  ])("of a graph is noticed in %j", async (exclude, expected) => {
    expect(named(await keyExclusionWarnings(await newGraph(SCHEMA), { exclude }))).toEqual(expected);
  });

  it("of a table is noticed through a server too", async () => {
    const { open } = await newTable([{ id: 1, "e mail": "a", text: "t" }], {
      id: "int",
      "e mail": "text",
      text: "text",
    });
    const { url } = await served(await open({ key: ["id", "e mail"] }));
    const excluded = ["--exclude", "docs.e mail", "--exclude", "docs.text"];
    const { code, stderr } = await graphfeed(["export", "--server", url, "--graph", "shop", ...excluded]);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^warning: excluding "docs.e mail" does not hide it.*\n$/),
    ]);
  });

  it("is a warning on the command line, from config check and in the worker's log", async () => {
    const graph = await newGraph(SCHEMA);
    const config = configured(graph, { out: { exclude: ["Customer.email"], file: { path: "out" } } });
    const runs = [
      await graphfeed(["changes", "poll", "--store", graph.uri, "--exclude", "Customer.email"]),
      await config.run("config", "check"),
      await config.run("worker", "--once"),
    ];
    const warning = /warn.*Customer.email.* stays in each id, in the endpoints of edges and in record keys/;
    for (const { code, stderr } of runs) expect([code, stderr]).toEqual([0, expect.stringMatching(warning)]);
  });
});
