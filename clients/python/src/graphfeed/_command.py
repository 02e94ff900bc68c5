"""Reads a local source through the graphfeed command."""

import contextlib
import errno
import fcntl
import io
import json
import os
import shlex
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Generator
from typing import IO, cast

import pyarrow as pa

from ._errors import CommandNotFound, GraphfeedError, SourceKind, bad_request, error_of
from ._forks import not_inherited
from ._pages import Options, Page, read_page

_STREAM_START = b"\xff"
_PIPE_BYTES = 1 << 20
_LOG_LINES = 50


class Command:
    def __init__(self, source: Options, flags: list[str]) -> None:
        self._source = [*_arguments(source), *flags]
        self._kind: SourceKind = "graph" if source.get("lancedb") is None else "table"

    def changes(self, options: Options, follow: bool) -> Generator[Page, None, None]:
        is_endless = follow and options.get("until") is None
        arguments = ["changes", "follow" if follow else "poll", *_arguments(options)]
        return self._run(arguments, lambda page: page.caught_up and not is_endless)

    def diff(self, options: Options) -> Generator[Page, None, None]:
        return self._run(["diff", *_arguments(options)], lambda page: page.next_page_token is None)

    def _run(self, arguments: list[str], is_last: Callable[[Page], bool]) -> Generator[Page, None, None]:
        """The command ends with the generator. If this process is killed, the command ends at its next write."""
        with tempfile.TemporaryFile() as log_file:
            log = _Log(log_file)
            with _start(
                [*_program(), *arguments, *self._source, "--json", "--format=arrow", "--out=-"], log_file
            ) as child:
                try:
                    output = cast(io.BufferedReader, child.stdout)
                    with not_inherited(output.fileno()):
                        last = yield from _pages(output, log)
                    rest = output.read()
                    child.wait()
                finally:
                    child.kill()
            lines = [*log.read(), *(rest if rest.startswith(b"{") else b"").decode(errors="replace").split("\n")]
        if child.returncode != 0 or last is None or not is_last(last):
            raise _failure(lines, child.returncode, self._kind)


class _Log:
    """The command's standard error, whose warnings become Python's."""

    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor = file.fileno()
        self._offset = 0
        self._lines: list[str] = []

    def read(self) -> list[str]:
        """Returns the last of the lines so far."""
        unread = os.pread(self._descriptor, os.fstat(self._descriptor).st_size - self._offset, self._offset)
        whole = unread[: unread.rfind(b"\n") + 1]
        self._offset += len(whole)
        lines = whole.decode(errors="replace").split("\n")[:-1]
        for line in lines:
            if line.startswith("warning: "):
                warnings.warn(line.removeprefix("warning: "), stacklevel=2)
        self._lines = [*self._lines, *lines][-_LOG_LINES:]
        return self._lines


def _start(command: list[str], log: IO[bytes]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
    except ValueError:
        raise bad_request("an argument holds a character, such as NUL, that no command can be given") from None
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise bad_request("the arguments are too long for a command. Name fewer ids, or use where") from None
        raise CommandNotFound(f"{command[0]} cannot be run: {error.strerror}") from None


def _pages(output: io.BufferedReader, log: _Log) -> Generator[Page, None, Page | None]:
    """Returns the last page, unless the output is cut off inside one."""
    # With the default size, the two processes would take turns for every 64 KiB. Only Linux has the setting.
    with contextlib.suppress(AttributeError, OSError):
        fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    page = None
    while output.peek(1).startswith(_STREAM_START):
        try:
            page = read_page(output)
        except (pa.ArrowException, OSError):
            return None
        log.read()
        yield page
    return page


def _program() -> list[str]:
    named = os.environ.get("GRAPHFEED_COMMAND") or "graphfeed"
    return [named] if os.path.exists(named) else shlex.split(named)


def _arguments(options: Options) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]


def _failure(lines: list[str], exit_code: int, source: SourceKind) -> GraphfeedError:
    for line in reversed(lines):
        if line.startswith('{"error":'):
            return error_of(json.loads(line), source)
    said = "\n".join(lines).strip()[-2000:]
    return GraphfeedError(f"the graphfeed command ended early, with exit code {exit_code}. {said}".strip())
