"""Reads a local source through the graphfeed command."""

import contextlib
import fcntl
import io
import json
import os
import shlex
import subprocess
import tempfile
import warnings
from collections.abc import Generator
from typing import cast

import pyarrow as pa

from ._errors import CommandNotFound, GraphfeedError, error_of
from ._pages import Options, Page, read_page

_STREAM_START = b"\xff"
_PIPE_BYTES = 1 << 20


class Command:
    def __init__(self, source: Options, flags: list[str]) -> None:
        self._source = [*_arguments(source), *flags]

    def changes(self, options: Options, follow: bool) -> Generator[Page, None, None]:
        return self._run(["changes", "follow" if follow else "poll", *_arguments(options)])

    def diff(self, options: Options) -> Generator[Page, None, None]:
        return self._run(["diff", *_arguments(options)])

    def _run(self, arguments: list[str]) -> Generator[Page, None, None]:
        """The command ends with the generator. If this process is killed, the command ends at its next write."""
        command = [*_program(), *arguments, *self._source, "--json", "--format=arrow", "--out=-"]
        with tempfile.TemporaryFile() as log:
            try:
                child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
            except OSError as error:
                raise CommandNotFound(f"{command[0]} cannot be run: {error.strerror}") from None
            with child:
                try:
                    output = cast(io.BufferedReader, child.stdout)
                    ended = yield from _pages(output)
                    rest = output.read()
                    child.wait()
                finally:
                    child.kill()
            log.seek(0)
            lines = (log.read() + b"\n" + (rest if rest.startswith(b"{") else b"")).decode(errors="replace").split("\n")
        for line in lines:
            if line.startswith("warning: "):
                warnings.warn(line.removeprefix("warning: "), stacklevel=2)
        if child.returncode != 0 or not ended:
            raise _failure(lines, child.returncode)


def _pages(output: io.BufferedReader) -> Generator[Page, None, bool]:
    """Returns whether the output ended where a run can end."""
    # With the default size, the two processes would take turns for every 64 KiB. Only Linux has the setting.
    with contextlib.suppress(AttributeError, OSError):
        fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    page = None
    while output.peek(1).startswith(_STREAM_START):
        try:
            page = read_page(output)
        except (pa.ArrowException, OSError):
            return False
        yield page
    return page is not None and page.next_page_token is None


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


def _failure(lines: list[str], exit_code: int) -> GraphfeedError:
    for line in reversed(lines):
        if line.startswith('{"error":'):
            return error_of(json.loads(line))
    said = "\n".join(lines).strip()[-2000:]
    return GraphfeedError(f"the graphfeed command ended early, with exit code {exit_code}. {said}".strip())
