import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, vi } from "vitest";
import { createFile } from "../../connectors/objects/durable-files.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { describeStalls } from "./stalls.js";

const HOUR = 3_600_000;
const REQUESTS = ["read", "create", "overwrite", "list", "walk", "remove", "persist", "shrink"];

function watch(place, onRequest) {
  const [objects, plain] = [new LocalStore(place), new LocalStore(place)];
  for (const method of REQUESTS)
    objects[method] = async (key, ...rest) => {
      await onRequest(`${method} ${key}`);
      return plain[method](key, ...rest);
    };
  return objects;
}

afterAll(() => vi.useRealTimers());

describeStalls({
  place: () => join(tempFolder(), "graph"),
  watch,
  decisive: /^create (branches|drafts|folds|verdicts|cleanups|commits\/packs)\//,
  graceMs: HOUR,
  passGrace: () => vi.setSystemTime(Date.now() + HOUR),
});

it("a file appears although its temporary one was removed before the link", async () => {
  const folder = tempFolder();
  const created = createFile(join(folder, "slot"), Buffer.from("whole"));
  rmSync(join(folder, readdirSync(folder)[0]));
  expect([await created, readFileSync(join(folder, "slot"), "utf8")]).toEqual([true, "whole"]);
});

it("a dataset that a late writer is still adding to is no error to remove, and goes the next time", async () => {
  const objects = new LocalStore(tempFolder());
  const folder = objects.locate("late.lance");
  let [files, next] = [0, undefined];
  const write = () => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, String(files++)), "");
    next = setImmediate(write);
  };
  write();
  await objects.remove("late.lance").finally(() => clearImmediate(next));
  await objects.remove("late.lance");
  expect(existsSync(folder)).toBe(false);
});

it("a branch that was never started holds its commit only for a grace period, and leaves its name free", async () => {
  const graph = await newGraph("node Item { key: String @key }");
  const old = await put(graph, [{ type: "Item", data: { key: "a" } }]);
  await put(graph, [{ type: "Item", data: { key: "b" } }]);
  const pass = async () => (await cleanup(graph.store, { graceMs: 0, confirm: true })).found.history.commits;
  const stalled = watch(graph.uri, async (line) => {
    if (line.startsWith("create branches/")) expect([await pass(), await pass(), await pass()]).toEqual([0, 0, 1]);
  });
  const error = await refusal(LocalGraph.unverified(stalled).createBranch({ name: "late", from_commit: old }));
  expect(error.message).toContain("a cleanup ran meanwhile");
  expect([(await graph.branches()).branches, readdirSync(join(graph.uri, "notices"))]).toEqual([["main"], []]);
  await graph.createBranch({ name: "late" });
});
