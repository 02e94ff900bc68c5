/** The same operations through each Lance client. `columns` is `{name: type}`, in order. Each answers the newest version. */
import { arrowTable, lancedb, TYPES } from "../support/tables.js";

export function nodeOwner(db: string, { stable = false, oldNames = false } = {}) {
  const storageOptions = {
    newTableEnableStableRowIds: String(stable),
    newTableEnableV2ManifestPaths: String(!oldNames),
  };
  const operations = {
    append: (table, { columns, rows }) => table.add(arrowTable(columns, rows)),
    overwrite: (table, { columns, rows }, connection) =>
      connection.createTable("docs", arrowTable(columns, rows), { mode: "overwrite" }),
    update: (table, { where, values }) => table.update({ where, valuesSql: values }),
    delete: (table, { where }) => table.delete(where),
    upsert: (table, { columns, rows, inserts, deletes }) => {
      let merge = table.mergeInsert("id").whenMatchedUpdateAll();
      if (inserts) merge = merge.whenNotMatchedInsertAll();
      if (deletes) merge = merge.whenNotMatchedBySourceDelete({ where: deletes });
      return merge.execute(arrowTable(columns, rows));
    },
    restore: (table, { version }) => table.checkout(version).then(() => table.restore()),
    compact: (table) => table.optimize(),
    index: (table) => table.createIndex("id", { config: lancedb.Index.btree() }),
    addColumn: (table, { name, sql }) => table.addColumns([{ name, valueSql: sql }]),
    dropColumn: (table, { name }) => table.dropColumns([name]),
    rename: (table, { name, to }) => table.alterColumns([{ path: name, rename: to }]),
    cast: (table, { name }) => table.alterColumns([{ path: name, dataType: TYPES.long() }]),
  };
  return async (operation: string, given) => {
    const connection = await lancedb.connect(db);
    const open = () => connection.openTable("docs", undefined, { branch: given.branch });
    if (operation === "create")
      await connection.createTable("docs", arrowTable(given.columns, given.rows), { storageOptions });
    else await operations[operation](await open(), given, connection);
    return (await open()).version();
  };
}

const PYTHON = `
types = {"int": pa.int32(), "long": pa.int64(), "text": pa.string(), "vec": pa.list_(pa.float32(), 2)}
# The old client puts nulls in the wrong rows when it splits a batch between files, and cannot update by an index.
small = {} if lance.__version__.startswith("0.") else {"max_rows_per_file": 6}
def data():
    return pa.Table.from_pylist(given["rows"], pa.schema([(name, types[kind]) for name, kind in given["columns"].items()]))
def opened():
    main = lance.dataset(root)
    return main.checkout_version((given["branch"], None)) if given.get("branch") else main
def upsert(table):
    merge = table.merge_insert("id").when_matched_update_all()
    if given["inserts"]: merge = merge.when_not_matched_insert_all()
    if given.get("deletes"): merge = merge.when_not_matched_by_source_delete(given["deletes"])
    if given.get("partial") and hasattr(merge, "write_mode"): merge = merge.write_mode("rewrite_columns")
    merge.execute(data())
operations = {
    "append": lambda table: lance.write_dataset(data(), table, mode="append", **small),
    "overwrite": lambda table: lance.write_dataset(data(), table, mode="overwrite", **small),
    "update": lambda table: table.update(given["values"], given["where"] if small else "0 + " + given["where"]),
    "delete": lambda table: table.delete(given["where"]),
    "upsert": upsert,
    "restore": lambda table: table.checkout_version(given["version"]).restore(),
    "compact": lambda table: table.optimize.compact_files(target_rows_per_fragment=12 if small else 1000),
    "index": lambda table: table.create_scalar_index("id", "BTREE"),
    "addColumn": lambda table: table.add_columns({given["name"]: given["sql"]}),
    "dropColumn": lambda table: table.drop_columns([given["name"]]),
    "rename": lambda table: table.alter_columns({"path": given["name"], "name": given["to"]}),
    "cast": lambda table: table.alter_columns({"path": given["name"], "data_type": pa.int64()}),
}
if operation == "create": lance.write_dataset(data(), root, **small, **options)
else: operations[operation](opened())
result = opened().version
`;

export function pythonOwner(python, db: string, options = {}) {
  return (operation: string, given) => python(PYTHON, { operation, given, options, root: `${db}/docs.lance` });
}
