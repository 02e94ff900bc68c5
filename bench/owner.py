"""The owner of the benchmarks' tables, and DuckDB as a peer. One JSON call a line: [name, *arguments]."""

import json
import sys
import time

import duckdb
import lance
import numpy
import pyarrow as pa

PEOPLE = pa.schema([("key", pa.string()), ("name", pa.string()), ("city", pa.string()), ("age", pa.int32()), ("score", pa.float64())])
database = duckdb.connect()


def create(root, jsonl):
    rows = database.sql("SELECT * FROM read_json($path)", params={"path": jsonl}).to_arrow_table().cast(PEOPLE)
    return lance.write_dataset(rows, root).version


def index(root):
    lance.dataset(root).create_scalar_index("key", "BTREE")


def edit(root, puts, deletes):
    gone = ",".join(f"'{key}'" for key in deletes)
    merge = lance.dataset(root).merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
    merge.when_not_matched_by_source_delete(f"key IN ({gone})").execute(pa.Table.from_pylist(puts, PEOPLE))
    return lance.dataset(root).version


def compact(root):
    lance.dataset(root).optimize.compact_files(target_rows_per_fragment=2**21, materialize_deletions_threshold=0)
    return lance.dataset(root).version


def append(root, count):
    table = root
    for key in range(count):
        table = lance.write_dataset(pa.table({"id": [key]}), table, mode="append")


def vectors(root, rows, size):
    schema = pa.schema([("id", pa.int64()), ("vector", pa.list_(pa.float32(), size))])
    random = numpy.random.default_rng(1)

    def batch(first, count):
        floats = pa.FixedSizeListArray.from_arrays(random.random(count * size, dtype=numpy.float32), size)
        return pa.record_batch([pa.array(range(first, first + count)), floats], schema=schema)

    table = lance.write_dataset((batch(first, 2000) for first in range(0, rows, 2000)), root, schema=schema)
    table.merge_insert("id").when_matched_update_all().execute(pa.Table.from_batches([batch(rows // 3, 1)]))
    lance.dataset(root).delete(f"id = {rows // 2}")


def join(root, version):
    """Both images of every changed row. Opening the versions is not timed; reading them is."""
    for name, number in [("old", version - 1), ("new", version)]:
        database.register(name, lance.dataset(root, version=number))
    differs = " OR ".join(f"o.{name} IS DISTINCT FROM n.{name}" for name in PEOPLE.names)
    start = time.perf_counter()
    rows = database.sql(f"SELECT coalesce(o.key, n.key), to_json(o), to_json(n) FROM old o FULL JOIN new n ON o.key = n.key WHERE {differs}").fetchall()
    return {"milliseconds": (time.perf_counter() - start) * 1000, "ids": sorted(row[0] for row in rows)}


for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
