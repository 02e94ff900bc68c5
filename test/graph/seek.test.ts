/** A write's before images are the stored rows, whichever way they are looked up. */
import { afterEach, expect, it, vi } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { SortedDataset } from "../../connectors/lance/sorted-dataset.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { seeded } from "../support/random.js";

const ROWS = 20_000;
const text = (n) => ({ s: n % 7 === 0 ? null : `é${n}`, b: n % 3 === 0, f: n / 4 + 0.5 });

afterEach(() => vi.restoreAllMocks());

it.each([
  { way: "straight from the files", properties: "s: String? b: Bool f: F64", data: text, asks: [] },
  { way: "straight from the files, for lists", properties: "l: [I32]", data: (n) => ({ l: [n, 1] }), asks: [] },
  ...["find", "take"].map((declines) => ({
    way: `by window, where the files' reader cannot ${declines} them`,
    properties: "s: String? b: Bool f: F64",
    data: text,
    declines,
    asks: ["read", "range"],
  })),
])("rows are found $way", async ({ properties, data, declines, asks }) => {
  const writer = await newGraph(`node T { key: String @key  n: I32  ${properties} }`);
  const row = (index, n) => ({ key: `${["k", "é", "😀", "～"][index % 4]}${index}`, n, ...data(index) });
  await put(
    writer,
    Array.from({ length: ROWS }, (_, index) => ({ type: "T", data: row(index, 0) })),
  );
  if (declines) vi.spyOn(SortedDataset.prototype, declines).mockReturnValue(undefined);

  const random = seeded(1);
  const indexes = [...new Set([0, ROWS - 1, ...Array.from({ length: 60 }, () => random.below(ROWS + 4000))])];
  const graph = await reopen(writer.uri);
  const spies = ["read", "range", "matching"].map((name) => [name, vi.spyOn(Datasets.prototype, name)]);
  const commit = await put(
    graph,
    indexes.map((index) => ({ type: "T", data: row(index, 1) })),
  );
  expect(spies.flatMap(([name, { mock }]) => (mock.calls.length > 0 ? name : []))).toEqual(asks);

  const changes = (await graph.commitChanges(commit, {})).changes.map((change) => JSON.parse(change));
  expect(new Map(changes.map(({ id, before }) => [id, before?.properties]))).toEqual(
    new Map(indexes.map((index) => [row(index, 0).key, index < ROWS ? row(index, 0) : undefined])),
  );
});

it("more ids than fit a small segment are found in any order, and when repeated", async () => {
  const graph = await newGraph("node T { key: String @key }");
  const keys = Array.from({ length: 60_000 }, (_, index) => `k${100_000 + index}`);
  await put(
    graph,
    keys.map((key) => ({ type: "T", data: { key } })),
  );
  const state = await graph.store.state((await graph.source.head("main")).commit.pins[0]);
  const ids = keys
    .filter((_, index) => index % 50 === 0)
    .reverse()
    .flatMap((id, index) => (index % 9 === 0 ? [id, `${id}x`, id] : id));
  const found = [];
  for await (const pairs of state.join([ids.map((id) => ({ id }))], "rows"))
    found.push(...pairs.map(([, row]) => row?.id));
  expect(found).toEqual(ids.map((id) => (id.endsWith("x") ? undefined : id)));
});

it("a writer passes over its own folds for the ids that they lack, and finds what they hold or delete", async () => {
  const graph = await newGraph("node T { key: String @key  n: I32 }");
  const row = (index, n) => ({ type: "T", data: { key: `k${index}`, n } });
  await put(
    graph,
    Array.from({ length: ROWS }, (_, index) => row(index, 0)),
  );
  await put(graph, [{ type: "T", id: "k0", op: "delete" }]);
  for (let index = 1; index < 40; index++) await put(graph, [row(index, 1)]);
  const befores = async (indexes) => {
    const { changes } = await graph.commitChanges(
      await put(
        graph,
        indexes.map((index) => row(index, 2)),
      ),
      {},
    );
    return changes.map((change) => JSON.parse(change).before?.properties.n);
  };
  const seeks = vi.spyOn(Datasets.prototype, "seek");
  expect([await befores([5000]), seeks.mock.calls.length]).toEqual([[0], 1]);
  expect(await befores([0, 1, 2, 6000])).toEqual([undefined, 1, 1, 0]);
});
