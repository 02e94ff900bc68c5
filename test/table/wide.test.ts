import { expect, onTestFinished, test, vi } from "vitest";
import { MOST_NAMED } from "../../connectors/lance/projection.js";
import { parseExact } from "../support/replay.js";
import { lancedb, newTable, range } from "../support/tables.js";

const NAMES = range(300).map((index) => `c${index}`);
const COLUMNS = { id: "text", ...Object.fromEntries(NAMES.map((name) => [name, "text"])), large: "text" };

/** Too many cells to be read without Lance. */
async function wideTable(large: (id: number) => string) {
  const rows = range(60, 10).map((id) => ({
    id: String(id),
    ...Object.fromEntries(NAMES.map((name) => [name, `${name} of ${id}`])),
    large: large(id),
  }));
  const table = await (await newTable(rows, COLUMNS)).open();
  const select = vi.spyOn(lancedb.Query.prototype, "select");
  onTestFinished(() => select.mockRestore());
  const read = async (request) =>
    (await table.poll({ start: "beginning", ...request })).blocks[0].changes.map(
      (json) => parseExact(json).after.properties,
    );
  return { rows, read, mostNamed: () => Math.max(...select.mock.calls.map(([names]) => names.length)) };
}

test("a wide table's columns are not named to Lance one by one, with or without an excluded one", async () => {
  const { rows, read, mostNamed } = await wideTable(() => "small");
  expect(await read({})).toEqual(rows);
  expect(await read({ exclude: ["docs.c7"] })).toEqual(rows.map((row) => ({ ...row, c7: undefined })));
  expect(mostNamed()).toBeLessThanOrEqual(MOST_NAMED);
});

test("a large column that is excluded from a wide table is not read", async () => {
  const noise = () =>
    Buffer.concat(range(2).map(() => crypto.getRandomValues(Buffer.alloc(65_536)))).toString("base64");
  const { rows, read, mostNamed } = await wideTable(noise);
  expect(await read({ exclude: ["docs.large"] })).toEqual(rows.map((row) => ({ ...row, large: undefined })));
  expect(mostNamed()).toBeGreaterThan(NAMES.length);
});
