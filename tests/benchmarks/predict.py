"""The whole command `sluice predict`, against the model alone in PyTorch and ONNX Runtime.

SLUICE_BENCH_PEERS=tuned leaves out compiling.
"""

import os
import shutil
from functools import partial
from unittest import mock

import pandas as pd

from benchmarks.measure import data_folder, interleave, ratio, show, spread, time_and_memory
from benchmarks.predict_peers import BATCH, MAX_LENGTH, RESNET, SIDE
from benchmarks.real_models import STYLES, start_peers
from benchmarks.real_peers import MINILM
from helpers.program import Job

ROUNDS = 3
OURS = {"Sluice": ["all"], "Sluice, mixed_precision": ["all", "mixed_precision"]}
PEERS = [*STYLES, *(f"{style} autocast" for style in STYLES), "onnx"]


def workloads():
    """Each one's model, dataset, table, column of inputs, and the number of rows to predict on."""
    data = data_folder()
    images = {"plugin": "image_list", "images": str(data / "photos/images"), "file": "file", "size": [SIDE, SIDE]}
    return {
        "news": (MINILM, {"plugin": "text", "max_length": MAX_LENGTH}, data / "news.csv", "text", 2000),
        "photos": (f"timm/{RESNET}", images, data / "photos/labels.csv", "file", 1024),
    }


def prepare(folder, workload):
    """Writes the rows to predict on, and returns a run of two steps for each precision."""
    model, dataset, source, column, count = workloads()[workload]
    rows = pd.read_csv(source)
    rows[[column]][:count].to_csv(folder / f"{workload}.csv", index=False)
    rows[[column, "label"]][-2 * BATCH :].to_csv(folder / "train.csv", index=False)
    config = {
        "device": "cpu",
        "epochs": 1,
        "model": {"plugin": "pretrained", "name": model},
        "data": {"train": dataset | {"path": str(folder / "train.csv"), "label": "label"}, "batch_size": BATCH},
    }
    return {
        name: Job(folder / f"{workload} {name}", config | {"optimizations": optimizations}).train().out
        for name, optimizations in OURS.items()
    }


def contest(folder, workload):
    peaks = {}

    def ours(name, run):
        shutil.rmtree(folder / "cache/tokens", ignore_errors=True)  # new data has to be tokenized
        seconds, peaks[name] = time_and_memory("predict", run, folder / f"{workload}.csv")
        return float(seconds)

    trials = {name: partial(ours, name, run) for name, run in prepare(folder, workload).items()}
    peers = start_peers("benchmarks.predict_peers", PEERS, [workload, folder], steps=1, warm_up=1)
    results = interleave(trials | {name: lambda peer=peer: peer() / 1000 for name, peer in peers.items()}, ROUNDS)
    for name, peer in peers.items():
        peaks[name] = peer.peak_mib()
        peer.close()
    best = {name: min(ratio(results[peer], results[name]) for peer in peers) for name in OURS}
    show(
        [workload, "Seconds", "Times as fast as the best peer", "Peak MiB"],
        [
            [name, spread(times), f"{best[name]:.2f}" if name in best else "", peaks[name]]
            for name, times in results.items()
        ],
    )
    print()


def predict(folder):
    with mock.patch.dict(os.environ, SLUICE_CACHE=str(folder / "cache")):
        for workload in workloads():
            contest(folder, workload)
