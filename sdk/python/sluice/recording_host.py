"""The host process of a Recorder. host/cli/record.cpp is the other end."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sluice.items import Source
from sluice.program import Messages, find_program
from sluice.serving import Server

FRAME = struct.Struct("=qq")


def _show(line: str) -> None:
    print(f"sluice: {line}", file=sys.stderr)


@contextlib.contextmanager
def unbroken() -> Iterator[None]:
    """Puts a Ctrl-C off until a message is whole."""
    earlier = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or earlier is None:
        yield
        return
    caught = []
    signal.signal(signal.SIGINT, lambda number, _frame: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
        if caught:
            signal.raise_signal(signal.SIGINT)


class RecordingHost:
    def __init__(self, out: Path, config: Mapping[str, Any], sources: Mapping[str, Source]) -> None:
        program, environment = find_program()
        self._server = Server(sources) if sources else None
        self._lock = threading.Lock()
        self._unanswered = 0  # more than one only after a Ctrl-C
        self._heard = b""
        self._scratch = tempfile.TemporaryDirectory()
        self._config = Path(self._scratch.name) / "config.json"
        self._config.write_text(json.dumps(config, default=os.fspath))
        self._messages = Messages(
            _show,
            (f"{self._config}: ", ""),
            ("add --resume to go on with it, or choose", "leave out resume=False, or choose"),
            ("another --out", "another folder"),
        )
        self._process = subprocess.Popen(
            [program, "record", self._config, "--out", out],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env={**environment, **(self._server.variables if self._server else {})},
            pass_fds=[self._server.control.fileno()] if self._server else [],
            start_new_session=True,  # so that it outlives a Ctrl-C or a kill of the loop, and commits what it has
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._answers = self._process.stdin, self._process.stdout
        with contextlib.suppress(OSError):  # so that a message goes in one piece, and wakes the host once
            fcntl.fcntl(self._input, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._reader = threading.Thread(target=self._messages.take, args=[self._process.stderr], daemon=True)
        self._reader.start()
        # Otherwise a forked worker of the loop's DataLoader would hide from the host that the loop has been killed.
        os.register_at_fork(after_in_child=self._input.close)

    def _failure(self) -> Exception:
        status = self._process.wait()
        self._reader.join()
        return self._messages.error(status)

    def send(self, data: bytes, *, is_request: bool = False) -> None:
        left = memoryview(FRAME.pack(is_request, len(data)) + data)
        with self._lock:
            try:
                while left:
                    left = left[self._input.write(left) :]
            except BrokenPipeError:
                raise self._failure() from None

    def ask(self, request: Mapping[str, Any]) -> Any:
        with unbroken():
            self.send(json.dumps(request).encode(), is_request=True)
            self._unanswered += 1
        while self._heard.count(b"\n") < self._unanswered:
            try:
                more = self._answers.read(1 << 16)
            except KeyboardInterrupt:
                if request.get("do") != "end":
                    raise
                self._process.send_signal(signal.SIGINT)  # which stops it copying samples
                continue
            if not more:
                raise self._failure()
            self._heard += more
        answer, self._heard, self._unanswered = self._heard.splitlines()[-1], b"", 0
        return json.loads(answer)

    def close(self) -> None:
        self._input.close()
        self._process.wait()
        if self._server:
            self._server.close()
        self._reader.join()
        for stream in (self._answers, self._process.stderr):
            if stream:
                stream.close()
        self._scratch.cleanup()
