import { expect, onTestFinished, test, vi } from "vitest";
import { MOST_NAMED } from "../../connectors/lance/projection.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { lancedb, range } from "../support/tables.js";

const NAMES = range(300).map((index) => `c${index}`);

test("a wide type's columns are not named to Lance one by one, in changes or in an export", async () => {
  const graph = await newGraph(`node Wide { key: String @key ${NAMES.map((name) => `${name}: String`).join(" ")} }`);
  const rows = (revision: number) =>
    range(80, 10).map((key) => ({
      key: String(key),
      ...Object.fromEntries(NAMES.map((name) => [name, `${name} of ${key} at ${revision}`])),
    }));
  const load = (revision: number) =>
    put(
      graph,
      rows(revision).map((data) => ({ type: "Wide", data })),
    );
  await load(0);
  const commit = await load(1);
  const select = vi.spyOn(lancedb.Query.prototype, "select");
  onTestFinished(() => select.mockRestore());

  const cold = await reopen(graph.uri);
  const changes = (await cold.commitChanges(commit, {})).changes.map((json) => JSON.parse(json));
  expect(changes.map(({ before }) => before.properties)).toEqual(rows(0));
  expect(changes.map(({ after }) => after.properties)).toEqual(rows(1));
  let text = "";
  for await (const lines of await cold.export({})) text += lines;
  expect(
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).data),
  ).toEqual(rows(1));
  expect(select.mock.calls.filter(([names]) => names.length > MOST_NAMED)).toHaveLength(0);
});
