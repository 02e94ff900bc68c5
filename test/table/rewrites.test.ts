/** Versions that touch every row: overwrites and backfills. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { describe, expect, it, vi } from "vitest";
import { MAX_BLOB_BYTES } from "../../connectors/lance/blobs.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import { valueAt } from "../../feed/values/column.js";
import { LocalTable } from "../../src/api/local-table.js";
import { unequalToPartners } from "../../src/table/equal-partners.js";
import { KeyedRows } from "../../src/table/keyed-rows.js";
import { PinRows, rowsIn } from "../../src/table/pin-rows.js";
import { keepUnequalRows } from "../../src/table/rewritten-rows.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { arrowTable, brief, DOCS, docs, feedOf, newTable, range, slowly } from "../support/tables.js";

const INT = { kind: "int", bits: 32, signed: true };

function shuffled(list, random) {
  return list
    .map((one) => [random.below(1e9), one])
    .sort(([a], [b]) => a - b)
    .map(([, one]) => one);
}

describe("pairing the rows of two versions by their keys' hashes", () => {
  /** The rows `[key, value]` that it keeps of each version. */
  async function kept(versions, random, windowBytes) {
    const left = [[], []];
    const [before, after] = versions.map((list, side) => ({
      rowCount: list.length,
      key: [{ path: ["id"], index: 0, steps: [], type: INT }],
      keep: async ({ columns, start, end }) =>
        void left[side].push(...range(end - start, start).map((at) => columns.map((column) => valueAt(column, at)))),
      rows: (async function* () {
        for (let at = 0; at < list.length;) {
          const rows = [[-1, -1], ...list.slice(at, (at += 1 + random.below(9)))];
          const columns = [0, 1].map((index) =>
            columnOfValues(
              INT,
              rows.map((row) => row[index]),
            ),
          );
          yield { columns, addresses: columns[0], start: 1, end: rows.length };
        }
      })(),
    }));
    await keepUnequalRows(
      before,
      after,
      [0, 1].map((at) => ({ from: at, to: at })),
      windowBytes,
    );
    return left;
  }
  const lacking = (rows, others) =>
    rows
      .map(String)
      .filter((row) => !others.map(String).includes(row))
      .sort();

  it.each(seeds(12))("passes over nothing but equal pairs, whatever the window (seed %i)", async (seed) => {
    const random = seeded(seed);
    const versions = [0, 1].map(() =>
      range(300).flatMap((key) => (random.chance(0.05) ? [] : [[key, Number(random.chance(0.05))]])),
    );
    const isShuffled = random.chance(0.5);
    if (isShuffled) versions[1] = shuffled(versions[1], random);
    const differing = [lacking(...versions), lacking(versions[1], versions[0])];
    for (const windowBytes of [1, 2000, 1e6]) {
      const left = await kept(versions, random, windowBytes);
      expect([lacking(...left), lacking(left[1], left[0])]).toEqual(differing);
      expect(left[0].length - left[1].length).toBe(versions[0].length - versions[1].length);
      if (windowBytes > (isShuffled ? 2000 : 1))
        expect(left.map((rows) => rows.length)).toEqual(differing.map((rows) => rows.length));
    }
  });

  it("counts the columns that nobody asked for, which a batch keeps in memory too, before it reads on", async () => {
    const read = [0, 0];
    let ahead = 0;
    const [before, after] = read.map((_, side) => ({
      rowCount: 100,
      key: [{ path: ["id"], index: 0, steps: [], type: INT }],
      keep: async () => undefined,
      rows: (async function* () {
        for (; read[side] < 100; read[side]++) {
          const column = { ...columnOfValues(INT, [0]), data: Buffer.alloc(100_000).subarray(0, 4) };
          column.data.writeInt32LE(read[side]);
          ahead = Math.max(ahead, read[0] - read[1]);
          yield { columns: [column], addresses: column, start: 0, end: 1 };
        }
      })(),
    }));
    await keepUnequalRows(before, after, [{ from: 0, to: 0 }], 1_000_000);
    expect(ahead).toBeLessThan(10);
  });

  it("gives up on a repeated key that is first met before the window has reached it", async () => {
    const rows = range(200).map((key) => [key, 0]);
    expect((await refusal(kept([rows, [[150, 0], ...rows]], seeded(1), 500))).code).toBe("conflict");
  });

  it.each(seeds(3))("compares with partners as one compares cell by cell (seed %i)", (seed) => {
    const random = seeded(seed);
    const kinds = [
      [INT, [null, 0, 1, 1 << 24]],
      [{ kind: "string" }, [null, "", "a", "b", "ab", "aa"]],
      [{ kind: "string" }, [null, "x".repeat(300), `${"x".repeat(299)}y`]],
      [{ kind: "list", of: INT }, [null, [], [0], [null]]],
    ];
    for (const [type, values] of kinds) {
      const [later, ...earlier] = range(4).map(() => range(200).map(() => random.pick(values)));
      const [column, ...batches] = [later, ...earlier].map((some) => [columnOfValues(type, some)]);
      const [batchOf, at] = [4, 200].map((count) => Int32Array.from(range(195), () => random.below(count)));
      const partners = { batches, batchOf: batchOf.map((batch) => batch - 1), at };
      const unequal = (from) => [
        ...unequalToPartners({ columns: column, start: 5, end: 200 }, partners, [{ from, to: 0 }]),
      ];
      const expected = (partnerOf) =>
        range(195).map((row) => Number(batchOf[row] === 0 || !isDeepStrictEqual(later[5 + row], partnerOf(row))));
      expect(unequal(0)).toEqual(expected((row) => earlier[batchOf[row] - 1][at[row]]));
      expect(unequal(undefined)).toEqual(expected(() => null));
    }
  });

  it.each([0, 1])(
    "gives up on a null key, and on one that is repeated however far away, in version %i",
    async (side) => {
      for (const key of [null, 0]) {
        const versions = [0, 1].map((at) => [...range(200).map((one) => [one, 0]), ...(at === side ? [[key, 0]] : [])]);
        expect((await refusal(kept(versions, seeded(1), 500))).code).toBe("conflict");
      }
    },
  );
});

describe("an overwrite of a large table", () => {
  const ROWS = 6000;
  const changesOf = async (table) =>
    (await feedOf(table, { start: "after:v1" })).blocks.flatMap(({ changes }) => changes);
  async function overwritten(rows) {
    const table = await newTable(docs(range(ROWS)));
    await table.owner.add(arrowTable(DOCS, rows), { mode: "overwrite" });
    return table;
  }

  it.each([[["id"]], [["id", "text"]]])(
    "sorts only the rows that differ, and gives what comparing both in full does (key: %j)",
    async (key) => {
      const table = await overwritten(shuffled([...docs(range(ROWS - 2, 2)), ...docs([1, ROWS], "b")], seeded(1)));
      const spy = vi.spyOn(KeyedRows.prototype, "add");
      const changes = await changesOf(await table.open({ key }));
      const sorted = spy.mock.calls
        .flatMap(([batches]) => batches)
        .reduce((sum, { start, end }) => sum + end - start, 0);
      spy.mockRestore();
      expect([sorted, changes]).toEqual([4, await changesOf(slowly(await table.open({ key })))]);
    },
  );

  it("still finds a key that it repeats, and lets the last row win where that is asked for", async () => {
    const table = await overwritten([...docs(range(ROWS)), ...docs([7], "b")]);
    expect((await refusal(changesOf(await table.open()))).details.reason).toBe("duplicate_key");
    expect(brief(await changesOf(await table.open({ on_duplicate_key: "last" })))).toEqual(["update 7"]);
  });
});

describe("a backfill", () => {
  const NEW_COLUMN = [{ name: "n", valueSql: "nullif(id % 3, 0)" }];
  const changesOf = async (table, view = {}) =>
    (await feedOf(table, { start: "after:v2", changed: true, ...view })).blocks.flatMap(({ changes }) => changes);

  it.each([
    [30, 1, {}],
    [30, 1, { exclude: ["text"] }],
    [30, 1, { where: ["n = 1"] }],
    [6000, 1000, {}],
  ])(
    "of %i rows with %i characters reads no row of the earlier version, and gives what comparing both does (%j)",
    async (count, size, view) => {
      const table = await newTable(range(count).map((id) => ({ id, text: String(id).padEnd(size, ` ${id * 7919}`) })));
      await table.owner.delete("id = 4");
      await table.owner.addColumns(NEW_COLUMN);
      const spy = vi.spyOn(KeyedRows.prototype, "add");
      const changes = await changesOf(await table.open(), view);
      const versions = spy.mock.contexts.map(({ source }) => source.pin.manifest.version);
      spy.mockRestore();
      expect(changes.length).toBeGreaterThan(count / 4);
      expect(changes).toEqual(await changesOf(slowly(await table.open()), view));
      if (view.where === undefined) expect(new Set(versions)).toEqual(new Set([3]));
    },
  );

  it("of half of many rows leaves out the others, although the search for repeated keys takes some of them in", async () => {
    const keyOf = (n) => hash("sha256", String(n)).slice(0, 16);
    const table = await newTable(
      range(60_000).map((n) => ({ id: keyOf(n), half: n % 2 })),
      { id: "text", half: "int" },
    );
    await table.owner.addColumns([{ name: "n", valueSql: "nullif(half, 0)" }]);
    const spy = vi.spyOn(KeyedRows.prototype, "add");
    const { summary } = await (await table.open()).diff({ from: "v1", to: "v2", summary: true });
    const versions = spy.mock.contexts.map(({ source }) => source.pin.manifest.version);
    spy.mockRestore();
    expect([summary, new Set(versions)]).toMatchObject([[{ inserted: 0, updated: 30_000, deleted: 0 }], new Set([2])]);
  });

  it("of nearly all rows reads the new column once, and leaves out the rows that get no value", async () => {
    const table = await newTable(docs(range(9000)));
    await table.owner.delete("id = 4");
    await table.owner.addColumns([{ name: "n", valueSql: "nullif(id % 3001, 5)" }]);
    const spy = vi.spyOn(PinRows.prototype, "selected");
    const changes = await changesOf(await table.open());
    const rowsRead = rowsIn(spy.mock.calls.flatMap(([selections]) => selections));
    spy.mockRestore();
    expect([changes.length, rowsRead < 9100]).toEqual([8996, true]);
    expect(changes).toEqual(await changesOf(slowly(await table.open())));
  });

  it("still finds a key that is repeated in a row which gets no value", async () => {
    const table = await newTable(docs([1, 2]));
    await table.add(docs([1], "b"));
    await table.owner.addColumns([{ name: "n", valueSql: "nullif(text, 'b')" }]);
    expect((await refusal(changesOf(await table.open()))).details.reason).toBe("duplicate_key");
    expect(brief(await changesOf(await table.open({ on_duplicate_key: "last" })))).toEqual(["update 2"]);
  });
});

describeWithPylance("a backfill of a table with blobs", () => {
  it("is not stopped by one that is too large, in a row which gets no value", async () => {
    const db = tempFolder();
    await pylance("current")(
      `rows = lambda ids, blob: pa.table({"id": ids, "blob": lance.blob_array([blob] * len(ids))})
table = lance.write_dataset(rows(range(5000), None), root, data_storage_version="2.2")
table.insert(rows([5000], bytes(size)))
table.add_columns({"n": "nullif(id, 5000)"})`,
      { root: `${db}/docs.lance`, size: MAX_BLOB_BYTES + 1 },
    );
    const { summary } = await (await LocalTable.open(db, "docs")).diff({ from: "v2", to: "v3", summary: true });
    expect(summary).toMatchObject([{ inserted: 0, updated: 5000, deleted: 0 }]);
  });
});
