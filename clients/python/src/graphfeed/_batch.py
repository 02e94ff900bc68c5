import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa

from ._pages import metadata


class Batch:
    """Some changes of one type, in the order of the feed."""

    def __init__(self, changes: pa.Table, cursor: str, commit: Callable[[], None]) -> None:
        self.changes: pa.Table = changes
        """A row for each change, with `_op`, `_id`, `before`, `after` and the other change columns."""
        self.type: str = metadata(changes, "type") or ""
        self.schema_steps: list[dict[str, Any]] = json.loads(metadata(changes, "schema_steps") or "[]")
        """They apply before the first change."""
        self.cursor: str = cursor
        """The position after this batch, for `Feed.changes(cursor=...)`."""
        self._commit = commit

    @cached_property
    def upserts(self) -> pa.Table:
        """The last state of each row that is there after the batch, in the source's columns."""
        return self._rows("after")

    @cached_property
    def deletes(self) -> pa.Table:
        """The rows that went, as they last were. None of them is among the upserts."""
        return self._rows("before")

    def commit(self) -> None:
        """Says that the batch has been dealt with. The cursor file moves over it once all earlier ones are committed too."""
        self._commit()

    def __repr__(self) -> str:
        return f"<graphfeed.Batch of {self.changes.num_rows} changes to {self.type}>"

    def _rows(self, side: str) -> pa.Table:
        ops = self.changes["_op"].to_pylist()
        last = {entity: index for index, entity in enumerate(self.changes["_id"].to_pylist())}
        chosen = {index for index in last.values() if (ops[index] == "delete") == (side == "before")}
        changes = self.changes.select(["_id", side])
        if len(chosen) < len(ops):
            # Unlike `take`, this does not join the chunks, whose dictionaries may not fit one index type together.
            changes = changes.filter(pa.array([index in chosen for index in range(len(ops))]))
        images = changes[side]
        fields = list(images.type)
        columns = [
            pa.chunked_array([chunk.field(at) for chunk in images.chunks], field.type)
            for at, field in enumerate(fields)
        ]
        id_column = metadata(self.changes, "id_column")
        if id_column is not None:
            fields, columns = [pa.field(id_column, pa.string(), nullable=False), *fields], [changes["_id"], *columns]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))
