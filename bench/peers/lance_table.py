"""pylance: as the owner of the tables that graphfeed follows, and as a peer. It never syncs to disk."""

from functools import cache

import lance
import people
import pyarrow as pa

handle = cache(lance.dataset)


def create(root, jsonl, stable_row_ids=False):
    return lance.write_dataset(people.read(jsonl), root, enable_stable_row_ids=stable_row_ids).version


def create_from_parquet(root, path):
    from pyarrow import parquet

    return lance.write_dataset(parquet.read_table(path), root).version


def create_from_arrow(root, path):
    return lance.write_dataset(pa.ipc.open_file(path).read_all(), root).version


def overwrite(root, jsonl):
    return lance.write_dataset(people.read(jsonl), root, mode="overwrite").version


def dump(root, out):
    import polars

    polars.from_arrow(lance.dataset(root).to_table()).write_ndjson(out)


def index(root):
    handle(root).create_scalar_index("key", "BTREE")


def upserting(root):
    return handle(root).merge_insert("key").when_matched_update_all().when_not_matched_insert_all()


def edit(root, change):
    """As one version, which takes a scan."""
    merge = upserting(root).when_not_matched_by_source_delete(people.key_in(change["deletes"]))
    merge.execute(pa.Table.from_pylist(change["puts"], people.SCHEMA))
    return handle(root).version


def edit_in_place(root, change, tidies):
    """As two versions, which both use the index. Untidied, they grow slower with each one."""
    table = handle(root)
    upserting(root).execute(pa.Table.from_pylist(change["puts"], people.SCHEMA))
    table.delete(people.key_in(change["deletes"]))
    if tidies:
        table.optimize.compact_files(target_rows_per_fragment=20_000, materialize_deletions=False)
        table.optimize.optimize_indices()


def refresh(root):
    handle(root).checkout_latest()


def delta(root, version):
    """It needs stable row ids, and gives no before images. The ids of deleted rows are not asked for."""
    change = handle(root).delta(begin_version=version - 1, end_version=version)
    parts = (change.get_inserted_rows(), change.get_updated_rows())
    return pa.concat_tables(part.read_all().select(people.SCHEMA.names) for part in parts)


def compact(root):
    handle(root).optimize.compact_files(target_rows_per_fragment=2**21, materialize_deletions_threshold=0)
    return handle(root).version


def append(root, count):
    table = root
    for key in range(count):
        table = lance.write_dataset(pa.table({"id": [key]}), table, mode="append")


def vectors(root, rows, size):
    import numpy

    schema = pa.schema([("id", pa.int64()), ("vector", pa.list_(pa.float32(), size))])
    random = numpy.random.default_rng(1)

    def batch(first, count):
        floats = pa.FixedSizeListArray.from_arrays(random.random(count * size, dtype=numpy.float32), size)
        return pa.record_batch([pa.array(range(first, first + count)), floats], schema=schema)

    table = lance.write_dataset((batch(first, 2000) for first in range(0, rows, 2000)), root, schema=schema)
    table.merge_insert("id").when_matched_update_all().execute(pa.Table.from_batches([batch(rows // 3, 1)]))
    lance.dataset(root).delete(f"id = {rows // 2}")
