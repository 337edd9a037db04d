"""The host process of sluice.train, and what is shown while it runs."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sluice.errors import InputError
from sluice.program import Messages, find_program
from sluice.serving import Server

WORDINGS = (
    (" in the dataset's options", " as a keyword"),
    ("with --resume", "with resume=True"),
    ("--accept-changed-data", "accept_changed_data=True"),
    ("another --out", "another out"),
)


class Display:
    """The host's lines, under a bar where it can be redrawn. In a log, the bar is a line now and then."""

    def __init__(self, *, is_quiet: bool) -> None:
        self.is_quiet = is_quiet
        self.redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.bar_width = 0
        self.shown_at = time.monotonic()

    def __call__(self, line: str) -> None:
        if line.startswith("progress: "):
            self.draw(line.removeprefix("progress: "))
        elif line.startswith("warning: "):
            self.clear()
            warnings.warn(line.removeprefix("warning: "), stacklevel=5)
        elif not self.is_quiet and not line.startswith(("stopped, and saved", "  ")):
            self.clear()
            print(line, file=sys.stderr, flush=True)

    def draw(self, bar: str) -> None:
        if self.is_quiet:
            return
        if self.redraws:
            print("\r" + bar.ljust(self.bar_width), end="", file=sys.stderr, flush=True)
            self.bar_width = len(bar)
        elif time.monotonic() - self.shown_at > 10:
            self.shown_at = time.monotonic()
            print(bar, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.bar_width:
            print("\r" + " " * self.bar_width + "\r", end="", file=sys.stderr)
        self.bar_width = 0


def as_setting(value: Any) -> Any:
    """What JSON has no type for."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike | torch.device):
        return str(value)
    raise InputError(
        f"an object of the class {type(value).__name__} cannot be a setting; describe it as a config does, such as "
        'optimizer={"name": "adam", "lr": 1e-3}'
    )


@contextmanager
def sigterm_after(host: subprocess.Popen[bytes]) -> Iterator[None]:
    """Puts off this process's end until the host has its checkpoint, since the samples come from here."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        host.send_signal(number)

    signal.signal(signal.SIGTERM, pass_on)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


def run_host(config: Mapping[str, Any], flags: list[str], server: Server, display: Display) -> None:
    program, environment = find_program()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "config.json"
        messages = Messages(display, (f"{file}: ", ""), *WORDINGS)
        file.write_text(json.dumps(config, default=as_setting))
        with subprocess.Popen(
            [program, "train", file, *flags],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment | server.variables | {"SLUICE_PROGRESS": "1"},
            pass_fds=[server.control.fileno()],
            start_new_session=True,  # it gets one Ctrl-C, from here, and would take a second for haste
        ) as host:
            assert host.stderr
            try:
                with sigterm_after(host):
                    messages.take(host.stderr)
            except BaseException as error:
                try:
                    host.send_signal(signal.SIGINT)
                    host.stderr.read()
                except BaseException:
                    host.kill()
                    raise
                if isinstance(error, KeyboardInterrupt):
                    display.clear()
                    print("stopped; to go on, call sluice.train again with resume=True", file=sys.stderr)
                raise
            finally:
                display.clear()
    if host.returncode > 128:
        raise KeyboardInterrupt("the host was told to stop; to go on, call sluice.train again with resume=True")
    if host.returncode != 0:
        raise messages.error(host.returncode)
