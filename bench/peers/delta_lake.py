"""Delta Lake through `deltalake`, with its change data feed on. It does not sync to disk."""

from functools import cache

import people
import pyarrow as pa
from deltalake import ColumnProperties, DeltaTable, PostCommitHookProperties, WriterProperties, write_deltalake

handle = cache(DeltaTable)
PLAIN = WriterProperties(
    compression="UNCOMPRESSED",
    default_column_properties=ColumnProperties(dictionary_enabled=False, statistics_enabled="NONE"),
)
QUICKEST = {"writer_properties": PLAIN, "post_commithook_properties": PostCommitHookProperties(cleanup_expired_logs=False)}
SOURCE = {name: f"s.{name}" for name in people.SCHEMA.names}


def create(root, jsonl):
    write_deltalake(root, people.read(jsonl), configuration={"delta.enableChangeDataFeed": "true"})


def merging(root, rows):
    return handle(root).merge(rows, "t.key = s.key", source_alias="s", target_alias="t", streamed_exec=False, **QUICKEST)


def edit(root, change):
    rows = [*change["puts"], *({"key": key, "gone": True} for key in change["deletes"])]
    merge = merging(root, pa.Table.from_pylist(rows, people.SCHEMA.append(pa.field("gone", pa.bool_()))))
    merge.when_matched_delete("s.gone").when_matched_update(SOURCE).when_not_matched_insert(SOURCE).execute()
    return handle(root).version()


def update_all(root, jsonl):
    merging(root, people.read(jsonl)).when_matched_update_all().execute()
    return handle(root).version()


def update_one(root, row):
    handle(root).update(new_values={"score": float(row["score"])}, predicate=people.key_in([row["key"]]), **QUICKEST)


def vacuum(root):
    """Every merge rewrites the table."""
    handle(root).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


def refresh(root):
    handle(root).update_incremental()


def changes(root, first, last):
    return handle(root).load_cdf(starting_version=first, ending_version=last).read_all()


def read(root, version):
    return pa.table(changes(root, version, version))


def write_ndjson(root, first, last, step, writer, out):
    """`step` versions at a time."""
    parts = [changes(root, start, min(last, start + step - 1)) for start in range(first, last + 1, step)]
    rows = pa.concat_tables(map(pa.table, parts)) if len(parts) > 1 else parts[0]
    if writer == "polars":
        import polars

        polars.DataFrame(rows).write_ndjson(out)
    else:
        import duckdb

        duckdb.sql("COPY rows TO $out (FORMAT json)", params={"out": out})
