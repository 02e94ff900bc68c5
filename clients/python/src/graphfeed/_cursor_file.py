"""A cursor file holds one cursor and a newline, and has the same lock as the graphfeed command gives it."""

import contextlib
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from ._errors import CursorFileInUse, bad_request, cursor_rejected
from ._forks import not_inherited


class CursorFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).resolve()
        self._is_locked = False
        self._saved: str | None = None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Two runs at once would get the same batches, and the slower could apply old rows after the other's newer ones."""
        if self._is_locked:
            yield
            return
        lock_path = self._path.with_name(f".{self._path.name}.lock")
        with self._file_errors():
            descriptor = self._lock(lock_path)
        self._is_locked = True
        try:
            with not_inherited(descriptor):
                yield
        finally:
            self._is_locked = False
            lock_path.unlink(missing_ok=True)
            os.close(descriptor)

    def load(self) -> str | None:
        with self._file_errors():
            self._saved = self._read()
        return self._saved

    def save(self, cursor: str) -> None:
        if cursor == self._saved:
            return
        with self.locked(), self._file_errors():
            if self._read() != self._saved:
                raise self._in_use(f"another run has moved {self._path} meanwhile, so this one leaves it alone")
            temporary = self._path.with_name(f".{self._path.name}.new")
            with temporary.open("w") as file:
                file.write(f"{cursor}\n")
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(self._path)
            self._saved = cursor
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextlib.contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise bad_request(f"the cursor file {self._path} cannot be used: {error.strerror}") from error

    def _read(self) -> str | None:
        try:
            cursor = self._path.read_text("utf-8-sig", errors="replace").strip()
        except FileNotFoundError:
            return None
        if not re.fullmatch(r"[\w-]+", cursor, re.ASCII):
            problem = "damaged" if cursor else "empty"
            raise cursor_rejected(
                f"the cursor file {self._path} is {problem}. Restore it, or remove it and choose a start"
            )
        return cursor

    def _lock(self, path: Path) -> int:
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                if hasattr(fcntl, "F_OFD_SETLK"):
                    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
                else:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have removed it between the opening and the locking.
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
            except BlockingIOError:
                os.close(descriptor)
                raise self._in_use(f"another run is using {self._path}") from None
            except FileNotFoundError:
                pass
            os.close(descriptor)

    @staticmethod
    def _in_use(message: str) -> CursorFileInUse:
        return CursorFileInUse(message, {"code": "service_unavailable", "reason": "cursor_file_locked"})
