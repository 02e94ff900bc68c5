"""Gathers the feed's pages into batches, and moves the cursor over those that are committed."""

import contextlib
import threading
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Self

import pyarrow as pa

from ._batch import Batch
from ._cursor_file import CursorFile
from ._errors import GraphfeedError
from ._pages import Options, Page, Transport
from ._position import Position, Replay, steps_version, type_id_of

_BATCH_CHANGES = 65_536
_BATCH_BYTES = 64 << 20


@dataclass
class _Step:
    cursor: str
    is_committed: bool = False
    is_saved: bool = False


class _Progress:
    """What has been given out, and how much of that is committed without a hole."""

    def __init__(self, file: CursorFile | None) -> None:
        self.file = file
        self.given: str | None = None
        self.stored: Position | None = None
        """The newest position that is on record, once every batch is committed."""
        self.uncommitted = 0
        self._unsaved: deque[_Step] = deque()
        self._lock = threading.Lock()

    def give(self, position: Position) -> _Step:
        step = _Step(str(position))
        with self._lock:
            self.given = step.cursor
            self.uncommitted += 1
            if self.file is not None:
                self._unsaved.append(step)
        return step

    def pass_to(self, position: Position) -> None:
        """For commits that have no changes for this reader."""
        if str(position) != self.given:
            self._settle(self.give(position))
        if self.file is not None:
            self.stored = position

    def commit(self, step: _Step) -> None:
        self._settle(step)
        if self.file is not None and not step.is_saved:
            warnings.warn("an earlier batch is not committed, so the cursor file stays before that one", stacklevel=3)

    def _settle(self, step: _Step) -> None:
        with self._lock:
            self.uncommitted -= not step.is_committed
            step.is_committed = True
            ready = list(takewhile(lambda earlier: earlier.is_committed, self._unsaved))
            if self.file is not None and ready:
                self.file.save(ready[-1].cursor)
            for _ in ready:
                self._unsaved.popleft().is_saved = True


class Changes(Iterator[Batch]):
    """The batches of `Feed.changes`. Leaving its `with` block, `close()` or letting go of it frees all that it holds."""

    def __init__(
        self, transport: Transport, options: Options, first: Position, file: CursorFile | None, follow: bool
    ) -> None:
        self._progress = _Progress(file)
        # The generator does not refer to this object, so it ends as soon as the caller lets go of that.
        self._batches = _batches(transport, options, first, self._progress, follow)

    @property
    def cursor(self) -> str | None:
        """The position after all that has been given out. It also moves over commits that gave no batch."""
        return self._progress.given

    def __next__(self) -> Batch:
        return next(self._batches)

    def close(self) -> None:
        self._batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _batches(
    transport: Transport, options: Options, position: Position, progress: _Progress, follow: bool
) -> Generator[Batch, None, None]:
    with progress.file.locked() if progress.file else contextlib.nullcontext():
        saved = progress.file.load() if progress.file else None
        if saved is not None:
            position = Position.parse(saved)
        is_unsaved_time = saved is None and (position.start or "").startswith("at:")
        restarts = True
        while restarts:
            began, replay, restarts = position, Replay(position), False
            pages = transport.changes({**options, "cursor": position.cursor, "start": position.start}, follow)
            with contextlib.closing(pages):
                for gathered in _rounds(pages, singly=options.get("limit") is not None):
                    # A span ago would be another time in the next run.
                    if is_unsaved_time:
                        progress.pass_to(position)
                        is_unsaved_time = False
                    position = yield from _give(gathered, replay, position, progress)
                    # The command frees a kept copy's older versions when it is started with a later cursor.
                    frees = follow and options.get("keep_copy") is not None and options.get("until") is None
                    is_settled = frees and gathered[-1].caught_up and progress.uncommitted == 0
                    if is_settled and progress.stored is not None and progress.stored != began:
                        position, restarts = progress.stored, True
                        break


def _rounds(pages: Iterator[Page], singly: bool) -> Iterator[list[Page]]:
    """As many pages as make batches of a good size, without waiting for any."""
    gathered: list[Page] = []
    changes = size = 0
    try:
        for page in pages:
            gathered.append(page)
            changes += sum(table.num_rows for table in page.tables)
            size += sum(table.get_total_buffer_size() for table in page.tables)
            if singly or page.caught_up or changes >= _BATCH_CHANGES or size >= _BATCH_BYTES:
                yield gathered
                gathered, changes, size = [], 0, 0
    except GraphfeedError:
        # The commits before a refusal count.
        if gathered:
            yield gathered
        raise


def _give(
    pages: list[Page], replay: Replay, position: Position, progress: _Progress
) -> Generator[Batch, None, Position]:
    tables = _joined([table for page in pages for table in replay.unseen(page)])
    for table in tables[:-1]:
        position = position.after_changes(table)
        yield _batch(table, position, progress)
    if tables:
        position = position.after_changes(tables[-1])
    for page in pages:
        position = position.after_page(page)
    if tables:
        yield _batch(tables[-1], position, progress)
    else:
        progress.pass_to(position)
    return position


def _batch(table: pa.Table, position: Position, progress: _Progress) -> Batch:
    step = progress.give(position)
    progress.stored = position
    return Batch(table, step.cursor, partial(progress.commit, step))


def _joined(tables: list[pa.Table]) -> list[pa.Table]:
    """One table for each type, and another wherever its columns change or it has schema steps."""
    groups: list[list[pa.Table]] = []
    latest: dict[str, list[pa.Table]] = {}
    for table in tables:
        group = latest.get(type_id_of(table))
        if group is None or steps_version(table) is not None or not _alike(group[0], table):
            group = latest[type_id_of(table)] = []
            groups.append(group)
        group.append(table)
    return [pa.concat_tables(group) for group in groups]


def _alike(one: pa.Table, other: pa.Table) -> bool:
    name = b"graphfeed.type"
    return bool(one.schema.equals(other.schema) and one.schema.metadata[name] == other.schema.metadata[name])
