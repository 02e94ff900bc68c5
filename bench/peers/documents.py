"""Documents with text, tags and a vector: in Lance and Delta, as their peers write them out, and the checks of ours."""

import os
from functools import cache

import pyarrow as pa

SIZE = 384
BATCH = 5000
SCHEMA = pa.schema(
    [("id", pa.string()), ("text", pa.string()), ("tags", pa.list_(pa.string())), ("vector", pa.list_(pa.float32(), SIZE))]
)


def batch(numbers, revision):
    """The ids are in no order, as hashes are."""
    import numpy

    random = numpy.random.default_rng([numbers[0], revision])
    floats = random.standard_normal(len(numbers) * SIZE, dtype=numpy.float32) / numpy.float32(SIZE**0.5)
    words = random.integers(0, 5000, (len(numbers), 40)).tolist()
    columns = [
        [f"{number * 2654435761 % 2**32:08x}" for number in numbers],
        [" ".join(f"w{word}" for word in row) for row in words],
        [[f"tag{word % 50}" for word in row[: row[0] % 4]] for row in words],
        pa.FixedSizeListArray.from_arrays(floats, SIZE),
    ]
    return pa.record_batch(columns, schema=SCHEMA)


def rows(count, step=1, revision=0):
    numbers = range(0, count, step)
    batches = (batch(numbers[at : at + BATCH], revision) for at in range(0, len(numbers), BATCH))
    return pa.RecordBatchReader.from_batches(SCHEMA, batches)


def create(root, count):
    import lance

    lance.write_dataset(rows(count), root)


def update(root, count, step):
    import lance

    lance.dataset(root).merge_insert("id").when_matched_update_all().execute(rows(count, step, 1).read_all())


def create_delta(root, count, step):
    """Delta has no lists of a fixed size."""
    import delta_lake
    from deltalake import DeltaTable, write_deltalake

    schema = SCHEMA.set(3, pa.field("vector", pa.list_(pa.float32())))
    write_deltalake(root, rows(count).read_all().cast(schema), configuration={"delta.enableChangeDataFeed": "true"})
    source = rows(count, step, 1).read_all().cast(schema)
    merge = DeltaTable(root).merge(source, "t.id = s.id", source_alias="s", target_alias="t", **delta_lake.QUICKEST)
    merge.when_matched_update_all().execute()


def write_arrow(batches, out):
    with pa.ipc.new_file(out, batches.schema) as writer:
        for one in batches:
            writer.write_batch(one)


def scan_to_arrow(root, out):
    import lance

    write_arrow(lance.dataset(root).scanner().to_reader(), out)


def scan_to_ndjson(root, out):
    import lance
    import polars

    polars.from_arrow(lance.dataset(root).to_table()).write_ndjson(out)


@cache
def delta_table(root):
    from deltalake import DeltaTable

    return DeltaTable(root)


def delta_to_arrow(root, out):
    write_arrow(pa.RecordBatchReader.from_stream(delta_table(root).load_cdf(starting_version=1, ending_version=1)), out)


def read_arrow(path):
    return pa.ipc.open_file(pa.memory_map(path)).read_all()


def read_folder(folder):
    (name,) = (name for name in os.listdir(folder) if name.endswith(".arrow"))
    return read_arrow(os.path.join(folder, name))


def same(ours, theirs, key="id"):
    theirs = theirs.select(ours.column_names).cast(ours.schema)
    return ours.num_rows > 0 and ours.sort_by(key).equals(theirs.sort_by(key))


def image(changes, side):
    return pa.Table.from_struct_array(changes[side])


def has_rows(folder, theirs):
    """Whether our change file or export has just the rows of an Arrow file."""
    ours = read_folder(folder)
    return same(image(ours, "after") if "_op" in ours.column_names else ours, read_arrow(theirs))


def count_rows(folder):
    return read_folder(folder).num_rows


def has_updates(folder, theirs, key):
    """Whether our change file has just the images of Delta's."""
    import pyarrow.compute as pc

    ours, feed = read_folder(folder), read_arrow(theirs)
    kinds = feed["_change_type"].cast(pa.string())
    plain = [field.with_type(pa.string()) if pa.types.is_string_view(field.type) else field for field in feed.schema]
    feed = feed.cast(pa.schema(plain))
    sides = {"before": "update_preimage", "after": "update_postimage"}
    return all(same(image(ours, side), feed.filter(pc.equal(kinds, kind)), key) for side, kind in sides.items())


def has_events(ours, theirs):
    """Whether our events have the rows of a file of JSON lines. With digests, all but the vectors are compared."""
    import orjson

    with open(theirs, "rb") as lines:
        wanted = {row["id"]: row for row in map(orjson.loads, lines)}
    with open(ours, "rb") as lines:
        for event in map(orjson.loads, lines):
            row, other = event["after"]["properties"], wanted.pop(event["id"])
            if row != (other if isinstance(row["vector"], list) else {**other, "vector": row["vector"]}):
                return False
    return not wanted
