"""A SLUICE_PYTHON that has this process do the work, which spares each call the seconds of importing transformers."""

import contextlib
import io
import json
import os
import runpy
import sys
import threading
import traceback
from pathlib import Path

import pytest

from sluice import child

SCRIPT = """#!/bin/sh
own=$(mktemp -d -p '{folder}') && cat > "$own/arguments" && mkfifo "$own/reply"
echo "$2 $own" > '{folder}/calls'
cat "$own/reply"
"""


def answer(module, arguments):
    def serve(work):
        try:
            child._send("result", work(**arguments))
        except child.Refusal as refusal:
            child._send("refusal", str(refusal))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(child, "serve", serve)
        patch.setattr(child, "_channel", io.StringIO())
        patch.delitem(sys.modules, module, raising=False)
        try:
            runpy.run_module(module, run_name="__main__")
        except Exception:
            child._send("refusal", traceback.format_exc())
        return child._channel.getvalue()


@contextlib.contextmanager
def warm_python(folder):
    script = folder / "python"
    script.write_text(SCRIPT.format(folder=folder))
    script.chmod(0o755)
    os.mkfifo(folder / "calls")

    def listen(calls):
        while line := calls.readline().decode().strip():
            module, own = line.split(" ", 1)
            reply = answer(module, json.loads(Path(own, "arguments").read_bytes()))
            Path(own, "reply").write_text(reply)

    with (folder / "calls").open("r+b", buffering=0) as calls, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLUICE_PYTHON", str(script))
        listener = threading.Thread(target=listen, args=[calls], daemon=True)
        listener.start()
        yield
        calls.write(b"\n")
        listener.join()
