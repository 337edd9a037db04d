"""Runs of the program, within a part's time."""

import json
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median

from sluice.program import find_program

MOST_SECONDS = 440
ROUNDS = 5


class Bench:
    def __init__(self, device, folder):
        self.device = device
        self.rehearses = device == "cpu"
        self.folder = folder
        self.started = time.monotonic()
        self.failed_trials = {}

    def seconds(self):
        return time.monotonic() - self.started

    def sluice(self, *arguments):
        program, environment = find_program()
        left = max(MOST_SECONDS - self.seconds(), 1)
        return subprocess.run(
            [program, *map(str, arguments)], env=environment, capture_output=True, text=True, timeout=left
        )

    def train(self, config, name="run", *, resume=False):
        """The run's summary, and what it has printed."""
        file, out = self.folder / "config.json", self.folder / name
        file.write_text(
            json.dumps(
                {"device": self.device, "plugin_path": [Path(__file__).parent / "plugins"]} | config, default=str
            )
        )
        if not resume:
            shutil.rmtree(out, ignore_errors=True)
        done = self.sluice("train", file, "--out", out, "--resume")
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {done.stderr[-2000:]}")
        return json.loads((out / "summary.json").read_text()) | {"log": done.stderr}

    def interleave(self, trials, until):
        """Each trial's results. The order turns round each time, and no round begins that would end past `until`.

        A trial that fails goes to `failed_trials`, and keeps the rounds that it has finished.
        """
        results, trials = {}, dict(trials)
        for number in range(1 if self.rehearses else ROUNDS):
            began = self.seconds()
            for name in list(trials)[:: -1 if number % 2 else 1]:
                try:
                    results[name] = [*results.get(name, []), trials[name]()]
                except (RuntimeError, subprocess.TimeoutExpired) as error:  # noqa: PERF203
                    self.failed_trials[name] = str(error)
                    del trials[name]
            if 2 * self.seconds() - began > until:
                break
        return results

    def counts(self, config):
        """For each step, from PyTorch's profiler. A CPU has only operators."""
        first, steps = (1, 2) if self.rehearses else (20, 20)
        self.train(
            config
            | {"max_steps": first + steps + 1, "loggers": [{"plugin": "profiler", "first": first, "steps": steps}]}
        )
        events = json.loads((self.folder / "run/profile.json").read_text())["traceEvents"]
        kinds = Counter(event.get("cat") for event in events)
        calls = Counter(event["name"] for event in events if event.get("cat") in ("cuda_runtime", "cuda_driver"))
        if not self.rehearses and not kinds["kernel"]:
            raise RuntimeError("the profiler saw no kernel; CUPTI may be missing or forbidden here")
        # The profiler itself waits for the whole device, and Sluice only for streams and events.
        totals = {
            "aten_operators": kinds["cpu_op"],
            "launches": kinds["kernel"],
            "copies": kinds["gpu_memcpy"],
            "syncs": calls["cudaStreamSynchronize"] + calls["cudaEventSynchronize"],
            "pinned_allocations": calls["cudaHostAlloc"] + calls["cudaHostRegister"],
        }
        return {name: total / steps for name, total in totals.items()}


def step_ms(summary):
    """Without the first step, which loads libraries; with the flushes and the final merge."""
    cost = summary["cost"]
    seconds = cost["training_seconds"] - cost["first_step_seconds"] + cost["commit_seconds"] + cost["seconds"]["merge"]
    return 1000 * seconds / (cost["steps"] - 1)


def spread(values):
    return {"median": round(median(values), 4), "trials": [round(value, 4) for value in values]}


def ratio(above, below):
    """The median over rounds."""
    return round(median(a / b for a, b in zip(above, below)), 3)
