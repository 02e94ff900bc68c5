"""Where a reader stands.

Between two commits that is the feed's own cursor. A batch has one type and a bounded size, so it may also end inside a
commit. Its cursor then is `py1-` and, in base64url, the JSON of a position with a checksum. This is a stored format.
"""

import base64
import json
import re
import zlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from ._errors import Gap, cursor_rejected
from ._pages import Page, metadata

_FORMAT = 1


class Reached(NamedTuple):
    """How far one type has been read: all before a commit, that commit's schema steps, and some of its changes."""

    version: int
    changes: int
    coalesced_from: str | None


@dataclass(frozen=True)
class Position:
    """The feed is read from `cursor` or else `start`, and what `reached` covers is passed over."""

    cursor: str | None = None
    start: str | None = None
    reached: dict[str, Reached] = field(default_factory=dict)

    @staticmethod
    def parse(text: str) -> "Position":
        own = re.fullmatch(r"py(\d+)-(.*)", text)
        if own is None:
            return Position(cursor=text)
        if int(own[1]) > _FORMAT:
            raise cursor_rejected(f"it has format {own[1]}, from a newer graphfeed; this one reads format {_FORMAT}")
        try:
            cursor, start, reached = json.loads(base64.urlsafe_b64decode(own[2] + "==")[:-4])
            position = Position(cursor, start, {type_id: Reached(*parts) for type_id, parts in reached.items()})
        except (ValueError, TypeError, AttributeError):
            position = None
        if position is None or str(position) != text:
            raise cursor_rejected("it is damaged")
        return position

    def __str__(self) -> str:
        if self.cursor is not None and not self.reached:
            return self.cursor
        body = json.dumps([self.cursor, self.start, self.reached], separators=(",", ":")).encode()
        checked = body + zlib.crc32(body).to_bytes(4, "big")
        return f"py{_FORMAT}-{base64.urlsafe_b64encode(checked).decode().rstrip('=')}"

    def after_changes(self, table: pa.Table) -> "Position":
        """The table has the next changes of its type."""
        type_id = type_id_of(table)
        if table.num_rows == 0:
            steps = Reached(steps_version(table) or 0, 0, metadata(table, "coalesced_from"))
            return replace(self, reached={**self.reached, type_id: steps})
        versions = table["_version"].to_pylist()
        now = Reached(versions[-1], versions.count(versions[-1]), table["_coalesced_from"][-1].as_py())
        earlier = self.reached.get(type_id)
        if earlier is not None and _same_block(earlier, now):
            now = now._replace(changes=earlier.changes + now.changes)
        return replace(self, reached={**self.reached, type_id: now})

    def after_page(self, page: Page) -> "Position":
        """All of the page, and all before it, has been read."""
        if page.cursor is None:
            return self
        ahead = {type_id: at for type_id, at in self.reached.items() if at.version > (page.version or 0)}
        return Position(cursor=page.cursor, reached=ahead)


class Replay:
    """Drops what a position covers from the changes that are read from its cursor."""

    def __init__(self, position: Position) -> None:
        self._left = dict(position.reached)
        self._version = -1

    def unseen(self, page: Page) -> list[pa.Table]:
        for before, version, coalesced_from in page.coalesced:
            block, after = Reached(version, 0, coalesced_from), self._version if before is None else before
            # Such a net change would not take back a row that the reader has been given, and that went again since.
            if any(after < left.version <= version and not _same_block(left, block) for left in self._left.values()):
                raise _gap_inside()
        if page.version is not None:
            self._version = page.version
        return [table for table in map(self._unseen, page.tables) if table is not None]

    def _unseen(self, table: pa.Table) -> pa.Table | None:
        type_id = type_id_of(table)
        left = self._left.get(type_id)
        if left is None:
            return table
        versions = table["_version"].to_pylist()
        seen = sum(version < left.version for version in versions)
        inside = versions.count(left.version)
        steps = steps_version(table)
        self._left[type_id] = left._replace(changes=max(0, left.changes - inside))
        table = table.slice(seen + min(inside, left.changes))
        if steps is not None and steps > left.version:
            return table
        kept = {key: value for key, value in table.schema.metadata.items() if key != b"graphfeed.schema_steps"}
        return table.replace_schema_metadata(kept) if table.num_rows > 0 else None


def type_id_of(table: pa.Table) -> str:
    return metadata(table, "type_id") or ""


def steps_version(table: pa.Table) -> int | None:
    """The commit of the schema steps that come before the table's changes, if it has any."""
    return None if metadata(table, "schema_steps") is None else int(metadata(table, "version") or 0)


def _same_block(one: Reached, other: Reached) -> bool:
    return (one.version, one.coalesced_from) == (other.version, other.coalesced_from)


def _gap_inside() -> Gap:
    details = {"code": "change_feed_gap", "remedy": {"action": "baseline"}}
    gap = Gap("a cleanup has removed a version that the cursor had only partly passed", details)
    gap.advice = (
        'empty your copy and read again with start="beginning", on_gap="coalesce" and no cursor. '
        "For a local table, keep_copy prevents this"
    )
    return gap
