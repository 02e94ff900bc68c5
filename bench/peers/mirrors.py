"""The tables that the mirrors' benchmarks copy, and the other ways to copy them."""

import os

import people
import pyarrow as pa

BATCH = 100_000


def batch(indexes, revision):
    """The same people as bench/people.ts makes."""
    columns = [
        [f"p{index:08d}" for index in indexes],
        [f"Person {index * 7919 % 1_000_003}" for index in indexes],
        [None if index % 10 == 0 else f"City {index % 500}" for index in indexes],
        [index % 90 for index in indexes],
        [index / 8 + revision for index in indexes],
    ]
    return pa.record_batch(columns, schema=people.SCHEMA)


def rows(count, total, prime, revision):
    steps = (range(first, min(count, first + BATCH)) for first in range(0, count, BATCH))
    batches = (batch([step * prime % total for step in some], revision) for some in steps)
    return pa.RecordBatchReader.from_batches(people.SCHEMA, batches)


def create(root, count):
    import lance

    lance.write_dataset(rows(count, count, 618_041, 0), root)


def update(root, count, total, revision, out):
    """It also writes the new rows for the peers."""
    import lance

    changed = rows(count, total, 7_368_787, revision).read_all()
    lance.dataset(root).merge_insert("key").when_matched_update_all().execute(changed)
    save(changed, out)


def dump(root, out):
    import lance

    save(lance.dataset(root).to_table(), out)


def save(table, out):
    import pyarrow.csv
    import pyarrow.feather

    pyarrow.csv.write_csv(table, f"{out}.csv")
    pyarrow.feather.write_feather(table, f"{out}.arrow", compression="uncompressed")


def dlt_merge(url, source, folder):
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", RUNTIME__LOG_LEVEL="ERROR", DLT_DATA_DIR=folder)
    import dlt
    import pyarrow.feather

    destination = dlt.destinations.postgres(url.replace("postgres:", "postgresql:", 1))
    pipeline = dlt.pipeline("people", pipelines_dir=folder, destination=destination, dataset_name="dlt")
    pipeline.run(pyarrow.feather.read_table(f"{source}.arrow"), table_name="people", write_disposition="merge", primary_key="key")


def copy(root, out):
    import lance

    lance.write_dataset(lance.dataset(root).scanner().to_reader(), out)


def are_equal(one, other, key):
    import lance

    first, second = (lance.dataset(root).to_table().sort_by(key) for root in (one, other))
    return first.num_rows > 0 and first.equals(second)
