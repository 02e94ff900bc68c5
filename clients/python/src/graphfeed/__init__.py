"""Reads the changes of a LanceDB table or a graph as Arrow tables. Only the names here are public."""

from ._batch import Batch
from ._changes import Changes
from ._errors import (
    BadKey,
    BadRequest,
    CommandNotFound,
    CursorFileInUse,
    CursorRejected,
    Gap,
    GraphfeedError,
    NotAllowed,
    NotFound,
    SchemaChanged,
    Unavailable,
)
from ._feed import Feed

__all__ = [
    "BadKey",
    "BadRequest",
    "Batch",
    "Changes",
    "CommandNotFound",
    "CursorFileInUse",
    "CursorRejected",
    "Feed",
    "Gap",
    "GraphfeedError",
    "NotAllowed",
    "NotFound",
    "SchemaChanged",
    "Unavailable",
]
