"""Checks the caller's arguments, and turns them into the feed's options."""

import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from numbers import Integral

from ._errors import bad_request
from ._pages import Options

Path = str | os.PathLike[str]
Names = str | Sequence[str] | None
Id = str | int | tuple[str | int, ...]
"""A row's id as the feed spells it, or an integer key, or the members of a key that has several."""

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def view(
    kind: Names,
    type: Names,
    op: Names,
    id: Id | list[Id] | None,
    where: Names,
    include: Names,
    exclude: Names,
    vectors: str | None,
) -> Options:
    names = {"kind": kind, "type": type, "op": op, "where": where, "include": include, "exclude": exclude}
    options = {name: _texts(name, given) for name, given in names.items()}
    options["id"] = None if id is None else [_id_text(one) for one in (id if isinstance(id, list) else [id])]
    for name in ("kind", "type", "op", "id", "include"):
        # A list that a program has filtered down to nothing must not come to mean everything.
        if options[name] == []:
            raise bad_request(f"{name} is an empty list. Leave it out to read everything")
    return {**options, "vectors": vectors, "schema_changes": "emit"}


def key_text(key: Names) -> str | None:
    """In a list, a name with a comma is one column's."""
    if key is None or isinstance(key, str):
        return key
    return ",".join(f"`{name}`" if "," in name and "`" not in name else name for name in _texts("key", key) or [])


def path_text(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


def text(name: str, given: object) -> str:
    if not isinstance(given, str):
        raise bad_request(f"{name} takes text, and was given a value of the type {type(given).__name__}")
    return given


def point(name: str, given: str) -> str:
    """Turns a span ago into a time, which means the same when it is used again."""
    if not re.fullmatch(r"at:-(\d{1,5}[smhdw])+", text(name, given)):
        return given
    spans = (timedelta(**{_UNITS[unit]: int(count)}) for count, unit in re.findall(r"(\d+)(\D)", given))
    return f"at:{(datetime.now(UTC) - sum(spans, timedelta())).isoformat()}"


def _texts(name: str, names: Names) -> list[str] | None:
    return (
        None if names is None else [text(name, one) for one in (names if isinstance(names, list | tuple) else [names])]
    )


def _id_text(id: Id) -> str:
    members = [_member_text(member) for member in (id if isinstance(id, tuple) else (id,))]
    return members[0] if len(members) == 1 else json.dumps(members, separators=(",", ":"), ensure_ascii=False)


def _member_text(member: object) -> str:
    if isinstance(member, bool) or not isinstance(member, str | Integral):
        raise bad_request(
            f"an id is text as in _id, an integer or a tuple of these, and not a value of the type {type(member).__name__}"
        )
    return str(member)
