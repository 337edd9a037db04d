"""A forked process shares each open file's position with its parent, so that the reads of one move the other's."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import stat
from collections.abc import Callable


def _descriptors(is_of_kind: Callable[[int], bool]) -> list[int]:
    """Not those of the standard streams, where all are meant to write in turn."""
    found = {}
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own has been closed
            found[number] = os.fstat(number)
    streams = [status for number, status in found.items() if number <= 2]
    return [
        number
        for number, status in found.items()
        if is_of_kind(status.st_mode) and not any(os.path.samestat(status, stream) for stream in streams)
    ]


def _replace(number: int, new: int) -> None:
    os.dup2(new, number, inheritable=os.get_inheritable(number))
    os.close(new)


def read_positions() -> dict[int, int]:
    """Of the files that are open for reading, by their descriptors. Take them before the fork."""
    positions = {}
    for number in _descriptors(stat.S_ISREG):
        with contextlib.suppress(OSError):
            if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY:
                positions[number] = os.lseek(number, 0, os.SEEK_CUR)
    return positions


def open_again(positions: dict[int, int]) -> None:
    """In the child, which then has a position of its own in each. If it may no longer open one, reading that fails."""
    for number, position in positions.items():
        with contextlib.suppress(OSError):  # another thread may have closed it before the fork
            flags = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
            try:
                own = os.open(f"/proc/self/fd/{number}", flags)
            except PermissionError:
                own = os.open(os.devnull, os.O_WRONLY)
            _replace(number, own)
            os.lseek(number, position, os.SEEK_SET)


def hang_up(*, but: int) -> None:
    """On the inherited connections, such as to a database, which cannot be opened again. The parent's stay open."""
    for number in _descriptors(stat.S_ISSOCK):
        if number != but:
            ours, theirs = socket.socketpair()
            theirs.close()
            _replace(number, ours.detach())
