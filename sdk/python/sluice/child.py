"""For a module that a plugin runs as `python -m sluice.NAME`. plugins/libraries/python/python.hpp is the other end.

The arguments come as JSON on stdin, and each line of stdout is a message. What libraries print is not shown.
"""

from __future__ import annotations

import importlib
import json
import os
import shlex
import signal
import struct
import sys
from collections.abc import Callable
from typing import Any, TextIO

_channel: TextIO | None = None


class Refusal(Exception):
    """The user's config, data or installation is at fault. The message says what is wrong, and the fix."""


def json_bytes(value: object) -> bytes:
    """A lone surrogate, as from a file name that is not UTF-8, is replaced, since the other end could not read it."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _send(kind: str, content: object) -> None:
    print(json_bytes({kind: content}).decode(), file=_channel, flush=True)


def info(message: str) -> None:
    _send("info", message)


def warn(message: str) -> None:
    _send("warning", message)


def first_line(error: BaseException) -> str:
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)


def require(*packages: str) -> None:
    """Refuse, with the command that installs them, unless all these packages can be imported."""
    missing = []
    for package in packages:
        try:
            importlib.import_module(package)
        except ImportError:  # noqa: PERF203
            missing.append(package)
    if missing:
        raise Refusal(
            f"this needs the Python package{'s' if len(missing) > 1 else ''} {', '.join(missing)}; run "
            f'"{shlex.quote(sys.executable)} -m pip install {" ".join(missing)}", or choose another SLUICE_PYTHON'
        )


def serve(work: Callable[..., object]) -> None:
    """Call `work` with the arguments as keywords, and send back what it returns, or its Refusal."""
    global _channel
    _channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    try:
        _send("result", work(**json.load(sys.stdin.buffer)))
    except Refusal as refusal:
        _send("refusal", str(refusal))
    except OSError as error:
        if error.filename is None and error.errno is None:
            raise
        place = f"{error.filename}: " if error.filename else ""
        _send("refusal", f"{place}{error.strerror}; check permissions and free space, also in the folder SLUICE_CACHE")


class Buffers:
    """The bytes that go with an answer."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.size = 0
        self.afterwards: Callable[[], None] = lambda: None

    def add(self, buffer: Any) -> int:
        """Returns where it starts."""
        self.parts.append(buffer)
        self.size += len(buffer)
        return self.size - len(buffer)


def serve_requests(work: Callable[..., object]) -> None:
    """Like `serve`, for each line of stdin until it ends. plugins/libraries/python/helper.hpp is the other end.

    `work` gets Buffers first. An answer is its size, the size of its JSON, the JSON, and the buffers.
    """
    for number in (signal.SIGINT, signal.SIGTERM):  # the run goes on to its checkpoint
        signal.signal(number, signal.SIG_IGN)
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)
        for line in sys.stdin.buffer:
            buffers = Buffers()
            try:
                answer = json_bytes({"result": work(buffers, **json.loads(line))})
            except Refusal as refusal:
                answer, buffers = json_bytes({"refusal": str(refusal)}), Buffers()
            channel.write(struct.pack("=QQ", 8 + len(answer) + buffers.size, len(answer)) + answer)
            channel.writelines(buffers.parts)
            channel.flush()
            buffers.afterwards()
