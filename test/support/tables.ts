/** Tables written by Lance's Node client, and ways to read them. */
import { createRequire } from "node:module";
import { join } from "node:path";
import { LocalTable } from "../../src/api/local-table.js";
import { tempFolder } from "./folders.js";
import { parseExact, readFeed } from "./replay.js";

const require = createRequire(import.meta.url);
export const lancedb = require("@lancedb/lancedb");
export const arrow = require("apache-arrow");

export const TYPES = {
  int: () => new arrow.Int32(),
  long: () => new arrow.Int64(),
  text: () => new arrow.Utf8(),
  vec: () => new arrow.FixedSizeList(2, new arrow.Field("item", new arrow.Float32(), true)),
};

/** `columns` gives each name one of `TYPES`. */
export function arrowTable(columns, rows) {
  const fields = Object.entries(columns).map(([name, type]) => new arrow.Field(name, TYPES[type](), true));
  const cell = (type, value) =>
    value === undefined || value === null ? null : type === "long" ? BigInt(value) : value;
  const data = rows.map((row) =>
    Object.fromEntries(Object.entries(columns).map(([name, type]) => [name, cell(type, row[name])])),
  );
  return lancedb.makeArrowTable(data, { schema: new arrow.Schema(fields) });
}

export const DOCS = { id: "int", text: "text" };

/** A table `docs` in a new folder. `db` and `root` are paths, `owner` is Lance's handle. */
export async function newTable(rows, columns = DOCS, { db = tempFolder(), name = "docs", ...options } = {}) {
  const connection = await lancedb.connect(db, { readConsistencyInterval: 0 });
  const owner = await connection.createTable(name, arrowTable(columns, rows), options);
  return {
    db,
    root: join(db, `${name}.lance`),
    connection,
    owner,
    add: (more) => owner.add(arrowTable(columns, more)),
    upsert: (more) =>
      owner
        .mergeInsert(Object.keys(columns)[0])
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll()
        .execute(arrowTable(columns, more)),
    /** Compacts, and removes every version but the last. */
    cleanUp: async () => {
      await owner.optimize();
      await owner.optimize({ cleanupOlderThan: new Date(Date.now() + 60_000), deleteUnverified: true });
    },
    open: (tableOptions?, use?) => LocalTable.open(db, name, tableOptions, use),
  };
}

export const docs = (ids, text = "a") => ids.map((id) => ({ id, text }));
export const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

export const feedOf = (table, request) => readFeed((page) => table.poll(page), request);
export const brief = (changes) => changes.map(parseExact).map(({ op, id }) => `${op} ${id}`);

/** The same table, able only to compare whole versions. */
export function slowly(table) {
  table.source.changes = async () => undefined;
  return table;
}

export function manifestPath(root: string, version: number) {
  return join(root, "_versions", `${2n ** 64n - 1n - BigInt(version)}.manifest`);
}
