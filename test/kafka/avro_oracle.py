"""Compares the rows that Confluent's client has decoded with those that pyarrow reads from the table."""

import math
import re
import struct

import fastavro.read
import lance
import pyarrow as pa

# Python's dates and times cannot hold every value, so they are compared as counts.
COUNTED = [name for name in fastavro.read.LOGICAL_READERS if re.search("date|time", name)]


def expected(array, at):
    kind = array.type
    if not array[at].is_valid:
        return None
    if "bfloat16" in str(kind):
        return struct.unpack("<f", b"\0\0" + array.storage[at].as_py())[0]
    if isinstance(kind, pa.BaseExtensionType):
        return expected(array.storage, at)
    if pa.types.is_dictionary(kind):
        return expected(array.dictionary_decode(), at)
    if pa.types.is_temporal(kind):
        count = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())[at].as_py()
        return count * 1000 if getattr(kind, "unit", "") == "s" and not pa.types.is_duration(kind) else count
    if pa.types.is_struct(kind):
        return {field.name: expected(array.field(index), at) for index, field in enumerate(kind)}
    if pa.types.is_nested(kind):
        values = array[at].values
        return [expected(values, index) for index in range(len(values))]
    return array[at].as_py()


def same(ours, theirs):
    if isinstance(theirs, dict):
        names = [re.sub("_x([0-9a-f]+)_", lambda found: chr(int(found[1], 16)), name) for name in ours]
        return names == list(theirs) and same(list(ours.values()), list(theirs.values()))
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, float):
        return math.isnan(ours) if math.isnan(theirs) else struct.pack("d", ours) == struct.pack("d", theirs)
    return ours == theirs


def unequal(root, records):
    readers = {name: fastavro.read.LOGICAL_READERS.pop(name) for name in COUNTED}
    try:
        rows = sorted((record["value"] for record in records), key=lambda row: row["id"])
    finally:
        fastavro.read.LOGICAL_READERS.update(readers)
    table = lance.dataset(root).to_table()
    pairs = [
        (name, value, expected(table[name].combine_chunks(), at))
        for at, row in enumerate(rows)
        for name, value in zip(table.column_names, row.values(), strict=True)
    ]
    return {"rows": len(rows), "unequal": [f"{name}: {ours!r} for {theirs!r}" for name, ours, theirs in pairs if not same(ours, theirs)]}
