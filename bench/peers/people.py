"""The benchmarks' rows as Arrow."""

import pyarrow as pa

SCHEMA = pa.schema(
    [("key", pa.string()), ("name", pa.string()), ("city", pa.string()), ("age", pa.int32()), ("score", pa.float64())]
)
RECORD = "{type: 'VARCHAR', data: 'STRUCT(key VARCHAR, name VARCHAR, city VARCHAR, age INTEGER, score DOUBLE)'}"


def read(jsonl):
    """DuckDB is told the types, so it spends nothing on guessing them."""
    import duckdb

    query = f"SELECT data.* FROM read_json($path, format = 'newline_delimited', columns = {RECORD})"
    return duckdb.sql(query, params={"path": jsonl}).to_arrow_table()


def convert(jsonl, parquet_path, arrow_path):
    """With pyarrow's defaults, except that the Arrow file has batches of the size that Feather gives them."""
    from pyarrow import parquet

    table = read(jsonl).combine_chunks()
    parquet.write_table(table, parquet_path)
    with pa.ipc.new_file(arrow_path, table.schema) as writer:
        writer.write_table(table, max_chunksize=65_536)


def key_in(keys):
    return "key IN (" + ",".join(f"'{key}'" for key in keys) + ")"
