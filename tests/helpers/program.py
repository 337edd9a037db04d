"""Runs the built program."""

import io
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

import sluice

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SLUICE_BUILD", ROOT / "build"))
PROGRAM = BUILD / "bin/sluice"
DEVICE = os.environ.get("SLUICE_DEVICE", "simulated")


# A long run amplifies rounding. With these, it takes the same course on every processor that has AVX2.
SAME_BITS = {"SLUICE_KERNELS": "avx2", "ATEN_CPU_CAPABILITY": "avx2"}


def plugin_folders(*names):
    return [str(BUILD / "test_plugins" / name) for name in names]


def run(*arguments, status=0, env=None, program=PROGRAM, **options):
    """Fails unless the program exits with `status`; None accepts any."""
    environment = {**os.environ, **(env or {})}
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, env=environment, **options)
    assert status is None or done.returncode == status, f"exit {done.returncode}: {done.stderr}{done.stdout[:2000]}"
    return done


def table(*arguments, **options):
    return pd.read_csv(io.StringIO(run(*arguments).stdout), **options)


def merged(base, changes):
    """Sections are merged key by key; plugins are replaced whole."""
    return base | {key: base.get(key, {}) | value if key == "data" else value for key, value in changes.items()}


class Started(subprocess.Popen):
    """A program in the background. Its messages are read as they come, since a full pipe would hold it up."""

    def __init__(self, command, env):
        reading, writing = os.pipe()
        self._log = ""
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()
        with open(writing, "wb") as messages:
            super().__init__(command, stderr=messages, env=env)

    def _read(self, descriptor):
        with open(descriptor) as messages:
            self._log = messages.read()

    def finish(self, timeout=None):
        """Waits for it and for what it has started, and returns their messages."""
        began = time.monotonic()
        self.wait(timeout)
        self._reader.join(timeout and timeout - (time.monotonic() - began))
        assert not self._reader.is_alive(), "a process that it started has outlived it"
        return self._log


class Job:
    """A config and its run folder."""

    def __init__(self, folder, config):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = self.folder / "run.json"
        self.config.write_text(json.dumps(config))
        self.out = self.folder / "out"

    def train(self, *arguments, **options):
        self.log = run("train", self.config, "--out", self.out, *arguments, **options).stderr
        return self

    def start(self, *arguments, env=None, prefix=()):
        command = [*prefix, PROGRAM, "train", self.config, "--out", self.out, *map(str, arguments)]
        return Started(command, {**os.environ, **(env or {})})

    def refusal(self, *arguments, **options):
        """The message of a run that is refused before it makes anything."""
        self.train(*arguments, status=2, **options)
        assert not self.out.exists()
        return self.log

    def rows(self, table="samples", split="train"):
        return sluice.read(self.out, table, split)

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    @property
    def classes(self):
        return json.loads((self.out / "data.json").read_text())["classes"]

    @property
    def weights(self):
        return load_file(self.out / "weights.safetensors")

    def calls(self, optimization):
        """How many it took, and how many it passed on for each reason."""
        calls = self.summary["optimization_calls"][optimization]
        assert calls["passed_on"] == sum(calls["reasons"].values())
        return calls["taken"], calls["reasons"]

    def assert_close_to(self, other):
        for name, values in other.weights.items():
            np.testing.assert_allclose(self.weights[name], values, 1e-4, 1e-5, err_msg=name)
        for split in json.loads((self.out / "data.json").read_text())["splits"]:
            pd.testing.assert_frame_equal(self.rows(split=split), other.rows(split=split), rtol=1e-4, atol=1e-5)

    def assert_begins_as(self, whole):
        """For a run that has broken off. Returns its number of rows."""
        if not (self.out / "attempts.json").exists() or (rows := self.rows()).empty:
            return 0
        pd.testing.assert_frame_equal(rows, whole.rows()[: len(rows)])
        return len(rows)

    def assert_same_as(self, other):
        assert (self.out / "weights.safetensors").read_bytes() == (other.out / "weights.safetensors").read_bytes()
        for name in ("samples", "instances", "metrics"):
            for split in json.loads((self.out / "data.json").read_text())["splits"]:
                ours, theirs = self.rows(name, split), other.rows(name, split)
                pd.testing.assert_frame_equal(ours, theirs, check_exact=True, check_like=True)
