/** Every Arrow type that Lance stores, in each destination. */
import { beforeAll, describe, expect, it } from "vitest";
import { verifySink } from "../../src/worker/verify-sink.js";
import { describeWithPostgres } from "../rig/needs.js";
import { describeWithPylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { inProcess, lancePlace, parquetPlace, postgresPlace, postgresServer, python } from "../support/mirrors.js";
import { CASES } from "../table/type-cases.js";
import { configured } from "../support/workers.js";

/** Each case's type in PostgreSQL, and its values as psql prints them, separated by `¦`. Absent where it is refused. */
const FLOATS = "NaN¦Infinity¦-Infinity¦-0¦0¦0.1¦∅";
const IN_POSTGRES = {
  bool: ["boolean", "t¦f¦∅"],
  int8: ["smallint", "-128¦127"],
  uint8: ["smallint", "255¦∅"],
  int16: ["smallint", "-32768¦32767"],
  uint16: ["integer", "65535¦0"],
  uint32: ["bigint", "4294967295¦0"],
  int64: ["bigint", "-9223372036854775808¦9007199254740992¦9007199254740993"],
  uint64: ["numeric", "18446744073709551615¦18446744073709551614"],
  float16: ["real", FLOATS.replace("0.1", "0.099975586")],
  float32: ["real", FLOATS],
  float64: ["double precision", FLOATS],
  bfloat16: ["real", "1.5¦-0.100097656¦∅"],
  decimal: ["numeric", "123.45¦-0.05¦0.00¦∅"],
  decimal256: ["numeric", `-${"9".repeat(70)}.001¦1.000`],
  negativeScale: ["numeric", "1200¦0"],
  largeString: ["text", "a¦¦∅"],
  stringView: ["text", "a-string-longer-than-twelve¦∅"],
  json: ["text", '{"a":1}¦∅'],
  binary: ["bytea", "\\x00ff¦\\x¦∅"],
  largeBinary: ["bytea", "\\x61¦∅"],
  fixedBinary: ["bytea", "\\x6162¦∅"],
  uuid: ["uuid", "30313233-3435-3637-3839-616263646566¦∅"],
  date32: ["date", "1998-03-02¦0002-12-31 BC"],
  date64: ["date", "1970-01-02¦∅"],
  time32: ["time without time zone", "01:01:01¦00:00:00"],
  timeMs: ["time without time zone", "00:00:01.5¦∅"],
  timeNs: ["time without time zone", "00:00:00|1¦00:00:00.000001|0¦23:59:59.999999|999"],
  seconds: ["timestamp without time zone", "1969-12-31 23:59:59¦36812-02-20 00:36:16"],
  micros: ["timestamp with time zone", "1969-12-31 23:59:59.999999+00¦1970-01-01 00:00:00.25+00"],
  nanos: ["timestamp with time zone", "2023-11-14 22:13:20.123456+00|789¦2023-11-14 22:13:20.123456+00|788"],
  duration: ["interval", "1281023894:00:27.387905¦-00:00:00.000005"],
  list: ["text[]", '{"a,b"}¦{a,b}¦{}¦∅¦{NULL}'],
  floatList: ["double precision[]", "{NaN,Infinity,-Infinity,-0,0,0.1,NULL}¦{0}"],
  largeList: ["json", "[[1],[]]¦[[],[1]]¦∅"],
  vector: ["real[]", "{0.1,0}¦{0.1,NULL}¦∅"],
  halfVector: ["real[]", "{0.099975586,2}¦{0.099975586,3}"],
  multiVector: ["json", "[[1.0,2.0],[3.0,4.0]]¦[]"],
  tensor: ["integer[]", "{0,1,2,3}¦{4,5,6,7}"],
  struct: ["json", '{"__proto__":1,"b":{"c":true}}¦{"__proto__":null,"b":null}¦{"__proto__":null,"b":{"c":null}}¦∅'],
  structList: ["json", '[{"a":"x"},null]¦[{"a":null}]'],
  nestedJson: ["json", '{"j":"[1]"}¦{"j":null}'],
  map: ["json", '[["a",1],["b",null]]¦[]¦∅'],
  dictionary: ["text", "x¦y¦∅"],
  smallDictionary: ["bigint", "9¦7"],
  dictionaryList: ["text[]", "{x}¦{y,x}"],
};

const ROWS = 7;

/** One table with a column for each case. Its rows repeat the case's values, and the second version moves them by one row. */
async function everyType(names, newPlace) {
  const db = tempFolder();
  const columns = `{${names.map((name) => `"${name}": ${CASES[name][0]}`).join(", ")}}`;
  const write = (shift) =>
    python(
      `
      columns = {name: values.take([(row + shift) % len(values) for row in range(rows)]) if name != "stringView" else pa.array([values[(row + shift) % 2].as_py() for row in range(rows)], values.type) for name, values in ${columns}.items()}
      lance.write_dataset(pa.table({"id": range(rows), **columns}), root, mode="overwrite")`,
      { root: `${db}/docs.lance`, shift, rows: ROWS },
    );
  const place = newPlace();
  const worker = await inProcess(configured({ lancedb: db, table: "docs" }, { m: place.config }));
  await write(1);
  await worker.once();
  await write(0);
  await worker.once();
  expect(worker.warnings).toEqual([]);
  return { db, place, worker };
}

describeWithPylance("every type", () => {
  describeWithPostgres("in PostgreSQL", () => {
    const newDatabase = postgresServer();
    let database;
    beforeAll(async () => void (database = await newDatabase()));

    it("keeps its exact value, also through a verification", async () => {
      expect(Object.keys(CASES).filter((name) => !(name in IN_POSTGRES))).toEqual(["string"]);
      const { place, worker } = await everyType(Object.keys(IN_POSTGRES), () => postgresPlace(database));
      const found = {};
      for (const [name, [, values]] of Object.entries(IN_POSTGRES)) {
        const columns = values.includes("|") ? `"${name}", "${name}_ns"` : `"${name}"`;
        const [type, ...cells] = await place.sql(
          "\\pset null ∅",
          `select pg_typeof("${name}") from docs limit 1`,
          `select ${columns} from docs where id < ${values.split("¦").length} order by id`,
        );
        found[name] = [type, cells.join("¦")];
      }
      expect(found).toEqual(IN_POSTGRES);
      expect(await verifySink(worker.sink("m"), false)).toMatchObject({ ok: true });
    });
  });

  describe("in LanceDB", () => {
    it("has the source's own Arrow type and value", async () => {
      const { db, place, worker } = await everyType(Object.keys(CASES), lancePlace);
      const differing = await python(
        `
        source, copy = (lance.dataset(folder + "/docs.lance").to_table() for folder in (db, path))
        order = pa.compute.sort_indices(copy["id"]).to_pylist()
        def texts(column): return [repr(column[at].value if pa.types.is_temporal(column.type) and column[at].is_valid else column[at].as_py()) for at in range(len(column))]
        result = [name for name in source.column_names
                  if source[name].type != copy[name].type or texts(source[name]) != [texts(copy[name])[at] for at in order]]`,
        { db, path: place.path },
      );
      // Its index is widened, and the verification below compares its values.
      expect(differing).toEqual(["smallDictionary"]);
      expect(await verifySink(worker.sink("m"), false)).toMatchObject({ ok: true });
    });
  });

  describe("in Parquet", () => {
    it("is read back by pyarrow with its value, and by DuckDB", async () => {
      const { db, place } = await everyType(Object.keys(CASES), parquetPlace);
      const found = await python(
        `
        import duckdb, glob, pyarrow.parquet as pq
        files = sorted(glob.glob(path + "/node.docs/*.parquet"))
        source, after = lance.dataset(db + "/docs.lance").to_table(), pa.Table.from_struct_array(pq.read_table(files[-1])["after"])
        def texts(column): return [repr(cell.value if pa.types.is_temporal(column.type) and cell.is_valid else cell.as_py()) for cell in column]
        retyped = [name for name in source.column_names if source[name].type != after[name].type]
        def restored(name): return after[name].cast(source[name].type) if name in ("date64", "time32", "seconds", "negativeScale") else after[name]
        result = {
            "retyped": {name: str(after[name].type) for name in retyped},
            "differing": [name for name in source.column_names if texts(source[name]) != texts(restored(name))],
            "duckdb": duckdb.sql("select count(*), count(distinct after::varchar) from read_parquet($1)", params=[files]).fetchall()[0],
        }`,
        { db, path: place.path },
      );
      const retyped = {
        ...{
          date64: "timestamp[ms]",
          seconds: "timestamp[ms]",
          time32: "time32[ms]",
          negativeScale: "decimal256(7, 0)",
        },
        ...{ dictionary: "string", dictionaryList: "list<item: string>", smallDictionary: "int64" },
        ...{ vector: "list<item: float>", halfVector: "list<item: halffloat>", tensor: "list<item: int32>" },
        multiVector: "list<item: list<item: float>>",
      };
      expect(found).toEqual({ retyped, differing: [], duckdb: [2 * ROWS, 2 * ROWS] });
    });
  });
});
