from collections.abc import Mapping
from typing import Any, Literal


class GraphfeedError(Exception):
    """A failure with a known cause.

    `code`, `reason` and `remedy` are as in the HTTP API, and `details` is the whole error body. `advice` says what a
    Python program can do about it, where that is known.
    """

    advice: str | None = None

    def __init__(self, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = dict(details or {})
        self.code: str | None = self.details.get("code")
        self.reason: str | None = self.details.get("reason")
        self.remedy: dict[str, str] | None = self.details.get("remedy")
        if self.remedy is not None and self.remedy["action"] == "set_option":
            self.advice = f'pass {self.remedy["option"]}="{self.remedy["value"]}"'

    def __str__(self) -> str:
        return super().__str__() + ("" if self.advice is None else f". In Python, {self.advice}")


class BadRequest(GraphfeedError):
    """An argument is wrong."""


class NotFound(GraphfeedError):
    """There is no such table, graph, branch or commit."""


class NotAllowed(GraphfeedError):
    """The server does not accept the token, or the token may not read this."""


class Unavailable(GraphfeedError):
    """The source cannot be reached just now. The same call may work later."""


class CursorFileInUse(Unavailable):
    """Another run is using the cursor file."""


class CommandNotFound(GraphfeedError):
    """A local source needs the graphfeed command."""

    advice = "put the graphfeed command on the path, or name it in GRAPHFEED_COMMAND"


class Gap(GraphfeedError):
    """A cleanup has removed a commit that was due."""


class CursorRejected(GraphfeedError):
    """The cursor is damaged, or is from another source, branch or view."""


class SchemaChanged(GraphfeedError):
    """The feed cannot go on across a change of the schema, such as a new key or a dropped column that `where` tests."""


class BadKey(GraphfeedError):
    """A table has a duplicate key, or a null in its key."""


_BY_REASON: dict[str | None, type[GraphfeedError]] = {
    "cursor_rejected": CursorRejected,
    "schema_boundary": SchemaChanged,
    "condition_unusable": SchemaChanged,
    "duplicate_key": BadKey,
    "null_key": BadKey,
}

_BY_CODE: dict[str | None, type[GraphfeedError]] = {
    "bad_request": BadRequest,
    "payload_too_large": BadRequest,
    "not_found": NotFound,
    "unauthorized": NotAllowed,
    "forbidden": NotAllowed,
    "service_unavailable": Unavailable,
    "change_feed_gap": Gap,
}


SourceKind = Literal["table", "graph", "server"]

_READ_AGAIN = 'empty your copy and read again with start="beginning", on_gap="coalesce" and no cursor'
_BASELINE = "take a baseline with the command: graphfeed changes baseline"

# Only a table can be read again from its oldest version that is left, and only a local one can have a kept copy.
_AFTER_GAP: dict[SourceKind, str] = {
    "table": f"{_READ_AGAIN}. With keep_copy from then on, a cleanup no longer stops the reader",
    "graph": _BASELINE,
    "server": f"and the source is a table, {_READ_AGAIN}. If it is a graph, {_BASELINE}",
}


def error_of(body: Mapping[str, Any], source: SourceKind) -> GraphfeedError:
    """Makes the exception for an error body of the server or the command."""
    kind = _BY_REASON.get(body.get("reason")) or _BY_CODE.get(body.get("code"), GraphfeedError)
    # The command line that it recommends has this package's own flags, and is of no use to a caller.
    error = kind(body["error"], {key: value for key, value in body.items() if key != "recover_with"})
    # A diff has no remedy, since it cannot pass a gap.
    if kind is Gap and error.remedy is not None:
        error.advice = f'pass on_gap="coalesce". If the commit of the cursor is gone too, {_AFTER_GAP[source]}'
    return error


def bad_request(message: str) -> BadRequest:
    return BadRequest(message, {"code": "bad_request"})


def cursor_rejected(problem: str) -> CursorRejected:
    return CursorRejected(f"change cursor rejected: {problem}", {"code": "bad_request", "reason": "cursor_rejected"})
