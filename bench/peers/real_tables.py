"""The owner of a table of people, who may also have an address and a list of visits."""

import lance
import lance_table
import mirrors
import numpy
import people
import pyarrow as pa


def with_nested(rows):
    city, age, score = (rows[name].combine_chunks() for name in ("city", "age", "score"))
    counts = age.to_numpy() % 4
    visitors = numpy.repeat(numpy.arange(len(rows)), counts)
    visits = pa.StructArray.from_arrays([city.take(visitors), score.take(visitors)], ["city", "score"])
    address = pa.StructArray.from_arrays([city, age], ["city", "years"], mask=city.is_null())
    return rows.append_column("address", address).append_column("visits", pa.ListArray.from_arrays([0, *counts.cumsum()], visits))


def create(root, count, nests):
    rows = mirrors.rows(count, count, 618_041, 0).read_all()
    lance.write_dataset(with_nested(rows) if nests else rows, root)


def edit(root, change, nests):
    rows = pa.Table.from_pylist(change["puts"], people.SCHEMA)
    merge = lance_table.upserting(root).when_not_matched_by_source_delete(people.key_in(change["deletes"]))
    merge.execute(with_nested(rows) if nests else rows)
    return lance_table.handle(root).version
