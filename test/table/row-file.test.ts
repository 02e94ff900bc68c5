/** Wide rows go around the sorter. That must change no answer. */
import { afterEach, expect, it, vi } from "vitest";
import * as rowFile from "../../src/table/row-file.js";
import { feedOf, newTable, range, slowly } from "../support/tables.js";

afterEach(() => vi.restoreAllMocks());

const rows = (ids, mark) =>
  ids.map((id) => ({ id, text: id % 7 === 0 ? null : `${id}${mark}`, vec: id % 5 === 0 ? null : [id, 1] }));

it("gives the same pages through updates, rewrites, duplicates, null keys and a compaction", async () => {
  const { open, add, upsert, owner } = await newTable(rows(range(3000), "a"), { id: "int", text: "text", vec: "vec" });
  await upsert([...rows(range(900, 100), "b"), ...rows(range(900, 1000), "a"), ...rows(range(50, 5000), "c")]);
  await owner.delete("id % 3 = 0");
  await owner.optimize();
  await upsert(rows([1, 2, 101], "a"));
  await add([...rows([4, 4000, 4000], "d"), { id: null, text: "keyless" }]);
  const answers = async (wide, way = (table) => table) => {
    const asked = vi.spyOn(rowFile, "areWide").mockReturnValue(wide);
    const lenient = way(await open({ on_duplicate_key: "last", on_null_key: "skip" }));
    const { blocks } = await feedOf(lenient, { start: "beginning", limit: 700, changed: true });
    const diff = await way(await open()).diff({
      from: "v1",
      to: `v${(await owner.version()) - 1}`,
      limit: 8000,
      exclude: ["docs.vec"],
    });
    expect(asked).toHaveBeenCalled();
    return [blocks, diff];
  };
  const narrow = await answers(false, slowly);
  expect(narrow[1].changes.length).toBeGreaterThan(1500);
  expect(await answers(true)).toEqual(narrow);
  expect(await answers(true, slowly)).toEqual(narrow);
});
