"""Keeps a lock or a pipe from processes that the caller forks, which could otherwise hold it open after this one has gone."""

import contextlib
import os
from collections.abc import Iterator

_private: set[int] = set()


@contextlib.contextmanager
def not_inherited(descriptor: int) -> Iterator[None]:
    _private.add(descriptor)
    try:
        yield
    finally:
        _private.discard(descriptor)


def _let_go() -> None:
    # The numbers stay taken, since objects in the new process still own them.
    for descriptor in _private:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), descriptor, inheritable=False)


os.register_at_fork(after_in_child=_let_go)
