"""Runs that take turns of a few steps, so that each meets the same noise. That resolves differences of 2%."""

import random
import subprocess
from statistics import median

from scipy.stats import binom

from benchmarks.measure import Peer
from helpers.program import PROGRAM, Job, plugin_folders

LAUNCHES = 3  # where its memory happens to lie makes one process a little faster than the next
ENDLESS = {"epochs": 10**6, "max_steps": None, "store": {"flush_seconds": 10**6}}


def paced_run(folder, config, arguments, steps):
    job = Job(folder, config | ENDLESS | {"loggers": ["paced"], "plugin_path": plugin_folders("paced")})
    command = [PROGRAM, "train", job.config, "--out", job.out, *arguments]
    return Peer(command, steps, warm_up=2 * steps, stderr=subprocess.DEVNULL)


def take_turns(folder, config, variants, steps, turns):
    """Each variant's milliseconds per step in each turn, and its peak MiB. A variant is a list of arguments."""
    times = {name: [] for name in variants}
    peaks = {}
    for launch in range(LAUNCHES):
        # The order goes round and never turns back, since two turns in a row would find the caches warm.
        order = random.Random(launch).sample(list(variants), len(variants))
        runs = {name: paced_run(folder / f"{launch} {name}", config, variants[name], steps) for name in order}
        for name in order * (turns // LAUNCHES):
            times[name].append(runs[name]())
        for name, run in runs.items():
            peaks[name] = run.peak_mib()
            run.close()
    return times, peaks


def paired_ratio(above, below):
    """The median over the turns, with its 95% confidence interval from their order statistics."""
    ratios = sorted(a / b for a, b in zip(above, below))
    outside = max(0, int(binom.ppf(0.025, len(ratios), 0.5)) - 1)
    return f"{median(ratios):.3f} ({ratios[outside]:.3f}–{ratios[-1 - outside]:.3f})"
