"""Interleaved trials, and tables of them."""

import atexit
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from helpers.program import PROGRAM, Job


def data_folder():
    if "SLUICE_BENCH_DATA" not in os.environ:
        raise SystemExit("set SLUICE_BENCH_DATA to a folder with the data that docs/performance.md describes")
    return Path(os.environ["SLUICE_BENCH_DATA"]).resolve()


def interleave(trials, rounds):
    """Each name's results. The order turns round each time, so that drift favours nobody."""
    results = {name: [] for name in trials}
    for number in range(rounds):
        for name in list(trials)[:: -1 if number % 2 else 1]:
            results[name].append(trials[name]())
    return results


def spread(values, digits=3):
    return f"{median(values):.{digits}g} ({min(values):.{digits}g}–{max(values):.{digits}g})"


def ratio(above, below):
    """The median over rounds."""
    return median(a / b for a, b in zip(above, below))


def show(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def compare(results, unit, base):
    show(
        ["", unit, f"÷ {base}"],
        [[name, spread(values, 4), f"{ratio(values, results[base]):.3f}"] for name, values in results.items()],
    )


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_and_memory(*arguments, stdout=subprocess.DEVNULL):
    """Seconds and peak MiB. GNU time is the parent because a child inherits its parent's peak."""
    command = [shutil.which("time"), "-f", "%e %M", PROGRAM, *arguments]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=True)
    seconds, kibibytes = done.stderr.split()[-2:]
    return [seconds, int(kibibytes) >> 10]


@contextmanager
def busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def fresh_run(folder, config, *arguments, **options):
    job = Job(folder / "job", config)
    shutil.rmtree(job.out, ignore_errors=True)
    return job.train(*arguments, **options)


def step_ms(job):
    """Without the first step, which loads libraries; with the last flush and the merge into signals.h5."""
    cost = job.summary["cost"]
    seconds = cost["training_seconds"] - cost["first_step_seconds"] + cost["commit_seconds"] + cost["seconds"]["merge"]
    return 1000 * seconds / (cost["steps"] - 1)


class Peer:
    """A process that trains as many steps as it is told to, and answers with the milliseconds per step."""

    def __init__(self, command, steps, env=None, warm_up=10, stderr=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        self.process = subprocess.Popen(command, **pipes, text=True, env=env)
        atexit.register(self.process.kill)
        self.steps = steps
        self.train(warm_up)

    def train(self, steps):
        self.process.send_signal(signal.SIGCONT)
        print(steps, file=self.process.stdin, flush=True)
        milliseconds = float(self.process.stdout.readline())
        self.process.send_signal(signal.SIGSTOP)  # or its threads would spin through the next one's turn
        return milliseconds

    def __call__(self):
        return self.train(self.steps)

    def peak_mib(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) >> 10

    def close(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()
