"""Tables as their owners really change them: overwritten, backfilled, and appended to without a compaction."""

import documents
import lance
import mirrors
import people
import pyarrow as pa
import pyarrow.compute as pc


def overwrite(root, change, shuffles):
    """The rows come back in their order, or in none."""
    import numpy

    table, puts = lance.dataset(root).to_table(), pa.Table.from_pylist(change["puts"], people.SCHEMA)
    gone = pa.array([*change["deletes"], *puts["key"].to_pylist()])
    rows = pa.concat_tables([table.filter(pc.invert(pc.is_in(table["key"], gone))), puts])
    if shuffles:
        rows = rows.take(numpy.random.default_rng(1).permutation(rows.num_rows))
    return lance.write_dataset(rows, root, mode="overwrite").version


def join(root, version, out):
    import snapshot_join

    snapshot_join.open_versions(root, version)
    with open(out, "w") as file:
        file.writelines(f"{before} {after}\n" for before, after in snapshot_join.join())


def backfill(root, column):
    table = lance.dataset(root)
    if column == "length":
        table.add_columns({"length": "length(text)"})
    else:
        table.add_columns(lambda rows: pa.record_batch({column: rows["vector"]}), read_columns=["vector"])
    return table.version


def scan_both(root, version, out):
    for number in (version - 1, version):
        documents.write_arrow(lance.dataset(root, version=number).scanner().to_reader(), f"{out}.{number - version + 1}")


def has_backfill(folder, theirs):
    ours = documents.read_folder(folder)
    sides = enumerate(["before", "after"])
    return all(documents.same(documents.image(ours, side), documents.read_arrow(f"{theirs}.{at}")) for at, side in sides)


def in_fragments(root, count, fragments):
    lance.write_dataset(mirrors.rows(count, count, 618_041, 0), root, max_rows_per_file=-(-count // fragments))
