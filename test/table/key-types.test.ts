import { join } from "node:path";
import { expect, it } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { brief, feedOf } from "../support/tables.js";

const python = pylance("current");

/** The third version deletes one of two rows that have one key. */
const HISTORY = `
texts = pa.array(['{"a":1}', '{"b":2}'], pa.json_())
rows = pa.table({
    "json": texts,
    "meta": pa.StructArray.from_arrays([texts], fields=[pa.field("json", pa.json_())]),
    "blob": lance.blob_array([b"a", b"b"]),
    "category": pa.array(["a", "b"]).dictionary_encode(),
    "large": pa.array([1, 2**64 - 1], pa.uint64()),
    "list": [[1], [2]],
})
numbered = lambda rows, numbers: rows.append_column("n", pa.array(numbers))
table = lance.write_dataset(numbered(rows, [0, 1]), root, data_storage_version="2.2")
table.insert(numbered(rows.take([1]), [2]))
table.delete("n = 2")
`;

describeWithPylance("deleting one of two rows with one key", () => {
  it("is an update, whatever the key's type", async () => {
    const db = tempFolder();
    await python(HISTORY, { root: join(db, "docs.lance") });
    const keys = ["json", "meta.json", "blob", "category", "large", "list"];
    const found = [];
    for (const key of keys) {
      const table = await LocalTable.open(db, "docs", { key: [key], on_duplicate_key: "last" });
      const { changes } = await feedOf(table, { start: "after:v2" });
      found.push([key, ...brief(changes).map((change) => change.split(" ")[0])]);
    }
    expect(found).toEqual(keys.map((key) => [key, "update"]));
  });
});
