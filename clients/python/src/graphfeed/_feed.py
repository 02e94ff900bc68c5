from collections.abc import Iterable
from typing import Literal

import pyarrow as pa

from ._arguments import Id, Names, Path, key_text, path_text, point, text, view
from ._changes import Changes
from ._command import Command
from ._cursor_file import CursorFile
from ._errors import bad_request
from ._pages import Options, Page, Transport, metadata
from ._position import Position, type_id_of
from ._server import Server

_NO_CHANGES = pa.schema(
    [
        *((name, pa.string()) for name in ("_op", "_commit", "_id")),
        *((name, pa.null()) for name in ("before", "after")),
        ("_version", pa.int64()),
        ("_time", pa.timestamp("us", "UTC")),
        ("_changed", pa.list_(pa.string())),
        ("_coalesced_from", pa.string()),
    ]
)


class Feed:
    """The changes of one source: a table (`lancedb`, `table`), a graph (`store`), or either behind a `server`."""

    def __init__(
        self,
        *,
        lancedb: Path | None = None,
        table: str | None = None,
        key: Names = None,
        on_duplicate_key: Literal["fail", "last"] | None = None,
        on_null_key: Literal["fail", "skip"] | None = None,
        assume_unique_keys: bool = False,
        store: Path | None = None,
        server: str | None = None,
        graph: str | None = None,
        token: str | None = None,
    ) -> None:
        if [lancedb, store, server].count(None) != 2:
            raise bad_request("name one source: lancedb with table, store, or server with graph")
        if lancedb is None and (table or key or on_duplicate_key or on_null_key or assume_unique_keys):
            raise bad_request("table and the key options can be used only with lancedb")
        if (server is None) != (graph is None) or (server is None and token is not None):
            raise bad_request("give both server and graph, or neither; token needs them too")
        self._is_table = lancedb is not None
        self._transport: Transport
        if server is not None and graph is not None:
            self._transport = Server(server, graph, token)
            return
        source: Options = {
            "lancedb": path_text(lancedb),
            "table": table,
            "store": path_text(store),
            "key": key_text(key),
        }
        policies: Options = {"on_duplicate_key": on_duplicate_key, "on_null_key": on_null_key}
        self._transport = Command({**source, **policies}, ["--assume-unique-keys"] if assume_unique_keys else [])

    def changes(
        self,
        *,
        cursor_file: Path | None = None,
        cursor: str | None = None,
        start: str | None = None,
        until: str | None = None,
        follow: bool = False,
        keep_copy: Path | None = None,
        on_gap: Literal["fail", "coalesce"] | None = None,
        limit: int | None = None,
        branch: str | None = None,
        kind: Names = None,
        type: Names = None,
        op: Names = None,
        id: Id | list[Id] | None = None,
        where: Names = None,
        include: Names = None,
        exclude: Names = None,
        vectors: Literal["full", "digest"] | None = None,
    ) -> Changes:
        """Batches from a position up to the head or `until`, or with `follow` for ever.

        The position is that in `cursor_file` if the file exists, or else `cursor`, or else `start`: "now" (the default),
        "beginning", "after:<commit>" or "at:<time>". `limit` is the most changes in a batch.
        """
        if keep_copy is not None and not self._is_table:
            raise bad_request("keep_copy applies only to a table that is opened with lancedb")
        first = (
            Position(start=point("start", "now" if start is None else start))
            if cursor is None
            else Position.parse(text("cursor", cursor))
        )
        options = {
            **view(kind, type, op, id, where, include, exclude, vectors),
            "branch": branch,
            "until": None if until is None else point("until", until),
            "on_gap": on_gap,
            "keep_copy": path_text(keep_copy),
            "limit": limit,
        }
        return Changes(
            self._transport, options, first, None if cursor_file is None else CursorFile(cursor_file), follow
        )

    def diff(
        self,
        from_: str,
        to: str,
        *,
        kind: Names = None,
        type: Names = None,
        op: Names = None,
        id: Id | list[Id] | None = None,
        where: Names = None,
        include: Names = None,
        exclude: Names = None,
        vectors: Literal["full", "digest"] | None = None,
    ) -> pa.Table:
        """The net change of one type between two points, each a branch, a commit or "at:<time>", in the change columns."""
        options = {
            **view(kind, type, op, id, where, include, exclude, vectors),
            "from": text("from_", from_),
            "to": text("to", to),
        }
        return _one_table(self._transport.diff(options))

    def history(
        self,
        id: Id,
        *,
        start: str = "beginning",
        branch: str | None = None,
        type: str | None = None,
        include: Names = None,
        exclude: Names = None,
        vectors: Literal["full", "digest"] | None = None,
    ) -> pa.Table:
        """Every change of one row, oldest first, in the change columns and `_actor` and `_message`.

        Versions that a cleanup has removed come as one net change, which has a `_coalesced_from`.
        """
        shown = view(None, type, None, [id], None, include, exclude, vectors)
        options = {**shown, "start": text("start", start), "branch": branch, "on_gap": "coalesce"}
        pages = list(self._transport.changes(options, False))
        if not any(table.num_rows for page in pages for table in page.tables):
            # An empty diff has the type's columns.
            pages = list(self._transport.diff({**shown, "from": branch or "main", "to": branch or "main"}))
        table = _one_table(pages)
        causes = {cause["graph_commit_id"]: cause for page in pages for cause in page.causes}
        for column, member in (("_actor", "actor_id"), ("_message", "message")):
            values = [causes.get(commit, {}).get(member) for commit in table["_commit"].to_pylist()]
            table = table.append_column(column, pa.array(values, pa.string()))
        return table


def _one_table(pages: Iterable[Page]) -> pa.Table:
    """A column that only some of the changes have is null in the others."""
    given = [table for page in pages for table in page.tables]
    tables = [table for table in given if table.num_rows > 0]
    if not tables:
        is_one_type = len(set(map(type_id_of, given))) == 1
        return given[-1] if is_one_type else _NO_CHANGES.empty_table()
    types = {type_id_of(table): metadata(table, "type") for table in tables}
    if len(types) > 1:
        raise bad_request(
            f"a table holds one type, so pass one of these as type: {', '.join(map(str, types.values()))}"
        )
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise bad_request(
            f"a column has had types that no table can join. Exclude it, or use changes(): {error}"
        ) from None
