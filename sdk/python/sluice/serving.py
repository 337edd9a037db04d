"""The process that holds datasets, and forks a worker whenever the host sends it a connection and some memory.

`python -m sluice.serving FILE NAME ARGUMENT...` serves a dataset from a file, on the socket that is its standard input.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import os
import select
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NoReturn

from sluice.descriptors import open_again, read_positions
from sluice.items import BadItem, Source
from sluice.worker import PAIR, Worker

PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def leave_signals_to_the_host() -> None:
    """It still needs samples while it ends its step and saves a checkpoint."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def in_child(work: Callable[[], None]) -> NoReturn:
    """It never returns into the code, or the exit handlers, of the process that it was forked from."""
    status = 1
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            work()
        status = 0
    except SystemExit as wanted:
        status = wanted.code if isinstance(wanted.code, int) else 1
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def serve(control: socket.socket, parent: int, find_source: Callable[[str], Source]) -> None:
    server = os.getpid()
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)  # NumPy's idle threads set it off
    connections: dict[int, socket.socket] = {}
    positions = read_positions()

    def work(connection: socket.socket, memory: int) -> None:
        die_with_parent(server)
        for others in (control, *connections.values()):
            others.close()
        open_again(positions)
        Worker(connection, memory).work(find_source)

    while os.getppid() == parent:
        for worker in list(connections):
            ended, status = os.waitpid(worker, os.WNOHANG)
            if ended:
                with connections.pop(worker) as connection, contextlib.suppress(OSError):
                    connection.send(PAIR.pack(-1, status), socket.MSG_DONTWAIT)
        waiting = select.poll()
        waiting.register(control, select.POLLIN)
        if not waiting.poll(100):
            continue
        _, descriptors, _, _ = socket.recv_fds(control, 1, 2)
        if not descriptors:
            return
        connection, memory = socket.socket(fileno=descriptors[0]), descriptors[1]
        if (worker := os.fork()) == 0:
            in_child(lambda: work(connection, memory))  # noqa: B023
        connections[worker] = connection
        os.close(memory)


class Server:
    """Serves datasets of this very process, so they need not be pickled. The host inherits `control`."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.variables = {"SLUICE_DATASET_SERVER": str(self.control.fileno())}
        parent, positions = os.getpid(), read_positions()

        def work() -> None:
            open_again(positions)
            leave_signals_to_the_host()
            self.control.close()
            serve(theirs, parent, sources.__getitem__)

        with theirs:
            self.process = os.fork()
            if self.process == 0:
                in_child(work)

    def close(self) -> None:
        self.control.close()
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.process, signal.SIGKILL)
            os.waitpid(self.process, 0)


def load(file: Path, name: str, arguments: list[str]) -> Source:
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file)]
    loader = SourceFileLoader(file.stem if file.stem not in sys.modules else "sluice_dataset", str(file))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    if not hasattr(module, name):
        raise BadItem(f'{file}: defines no "{name}"; set "name" to its dataset, or to a function that makes it')
    found = getattr(module, name)
    makes_it = isinstance(found, type) or (callable(found) and not hasattr(found, "__getitem__"))
    if arguments and not makes_it:
        raise BadItem(f'{file}: "{name}" cannot be called, so it takes no "args"; remove them')
    return Source(found(*arguments) if makes_it else found)


def main() -> None:
    parent = os.getppid()
    die_with_parent(parent)
    leave_signals_to_the_host()
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    loaded: Source | Exception
    try:
        loaded = load(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    except Exception as error:
        loaded = error

    def find_source(_name: str) -> Source:
        if isinstance(loaded, Exception):
            raise loaded
        return loaded

    serve(control, parent, find_source)


if __name__ == "__main__":
    in_child(main)
