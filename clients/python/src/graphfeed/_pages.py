"""Reads a page of changes. The server and the command both send an Arrow stream for each type, and then one that ends it."""

import json
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import IO, Any, Protocol

import pyarrow as pa

Options = Mapping[str, str | int | list[str] | None]
"""They are named as in the HTTP API."""


@dataclass(frozen=True)
class Page:
    tables: list[pa.Table]
    causes: list[dict[str, Any]]
    """Those of the commits that have an actor or a message."""
    coalesced: list[tuple[int | None, int, str]]
    """For each net change over a gap: the page's version before it, its own version, and the commit that it starts from."""
    cursor: str | None = None
    """The position after the last whole commit, whose number is `version`."""
    version: int | None = None
    next_page_token: str | None = None
    caught_up: bool = False


class Transport(Protocol):
    def changes(self, options: Options, follow: bool) -> Generator[Page, None, None]: ...

    def diff(self, options: Options) -> Generator[Page, None, None]: ...


def metadata(table: pa.Table, name: str) -> str | None:
    value: bytes | None = table.schema.metadata.get(f"graphfeed.{name}".encode())
    return None if value is None else value.decode()


def read_page(source: IO[bytes] | pa.NativeFile) -> Page:
    """Raises `pa.ArrowException` or `OSError` for a page that is cut off, since its last stream is then missing."""
    tables: list[pa.Table] = []
    while True:
        table = pa.ipc.open_stream(source).read_all()
        end = metadata(table, "page_end")
        if end is not None:
            known = {key: value for key, value in json.loads(end).items() if key in Page.__dataclass_fields__}
            return Page(tables, **known)
        tables.append(table)
