"""Models that people train: Sluice, recording every sample, against PyTorch, recording nothing.

SLUICE_BENCH_MODELS narrows the list of `models`, `avx2` and `bfloat16`.
SLUICE_BENCH_PEERS=tuned leaves out compiling.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, median
from unittest import mock

import sluice
from benchmarks import real_peers
from benchmarks.measure import Peer, fresh_run, interleave, ratio, show, spread
from benchmarks.speed import KEEP_MEMORY
from benchmarks.turns import paced_run
from helpers import files

STYLES = os.environ.get("SLUICE_BENCH_PEERS", "tuned compiled").split()
STEPS = 8
TURN, TURNS = 2, 9  # short turns, so that all sides meet the same noise
ONLY_AVX2 = {
    "SLUICE_KERNELS": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",  # which the compiler follows too
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def header(styles=STYLES):
    return [
        "ms per step",
        "Sluice",
        *(f"PyTorch, {style}" for style in styles),
        "Times as fast",
        "Peak MiB",
        "PyTorch's",
    ]


def config_of(model, train, batch_size, **more):
    return {
        "device": "cpu",
        "model": model,
        "data": {"train": train, "batch_size": batch_size, "shuffle": False},
        "optimizer": {"name": "adamw", "lr": 5e-5},
        "signals": ["loss", "classification"],
        "optimizations": "all",
        **more,
    }


def exported_config(folder, name, workload, batch_size, **more):
    module, inputs, labels = workload
    sluice.export(module, (inputs[:2],), folder / f"{name}.zip")
    train = files.hdf5(folder / f"{name}.h5", inputs.numpy(), labels.numpy())
    return config_of({"plugin": "pytorch", "path": str(folder / f"{name}.zip")}, train, batch_size, **more)


def model_config(folder, name):
    return exported_config(
        folder, name, real_peers.made_up(name), real_peers.SIZES[name][0], epochs=100, max_steps=STEPS + 1
    )


def news_config(folder):
    real_peers.news_rows().to_csv(folder / "news.csv", index=False)
    train = {"plugin": "text", "path": str(folder / "news.csv"), "text": "text", "label": "label", "max_length": 256}
    return config_of({"plugin": "pretrained", "name": real_peers.MINILM}, train, real_peers.NEWS_BATCH, epochs=1)


def frozen_config(folder):
    return exported_config(folder, "frozen", real_peers.frozen_backbone(), real_peers.FROZEN_BATCH, epochs=5)


def whole_run_ms(job):
    """With the first step."""
    cost = job.summary["cost"]
    return 1000 * (cost["training_seconds"] + cost["commit_seconds"] + cost["seconds"]["merge"]) / cost["steps"]


def start_peers(module, styles, arguments, steps, warm_up):
    """Side by side, since importing and compiling take far longer than measuring."""

    def start(style):
        return Peer([sys.executable, "-m", module, style, *arguments], steps, os.environ | KEEP_MEMORY, warm_up)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(styles, pool.map(start, styles)))


def contest(workload, ours, our_peak, steps, rounds, styles=STYLES):
    """A row of the table. The ratio is against the best peer, and so is the memory."""
    peers = start_peers("benchmarks.real_peers", styles, [workload], steps, warm_up=4)
    results = interleave({"Sluice": ours} | peers, rounds)
    their_peak = min(peer.peak_mib() for peer in peers.values())
    for peer in peers.values():
        peer.close()
    times = min(ratio(results[style], results["Sluice"]) for style in styles)
    return [workload, *(spread(values, 4) for values in results.values()), f"{times:.2f}", our_peak(), their_peak]


def contest_of_runs(folder, workload, config, steps, rounds):
    peaks = []

    def ours():
        job = fresh_run(folder, config)
        peaks.append(job.summary["cost"]["peak_host_bytes"] >> 20)
        return whole_run_ms(job)

    show(header(), [contest(workload, ours, lambda: median(peaks), steps, rounds)])


def models(folder, styles=STYLES, **changes):
    """In float32 on both sides. Nobody's first four steps count."""
    rows = []
    for name in os.environ.get("SLUICE_BENCH_MODELS", " ".join(real_peers.SIZES)).split():
        ours = paced_run(folder / name, model_config(folder, name) | changes, [], TURN)
        rows.append(contest(name, ours, ours.peak_mib, TURN, TURNS, styles))
        ours.close()
    show(header(styles), rows)
    print(f"\nThe geometric mean is {geometric_mean(float(row[-3]) for row in rows):.2f}.")


def avx2(folder):
    with mock.patch.dict(os.environ, ONLY_AVX2):
        models(folder)


def bfloat16(folder):
    """Against PyTorch's best in either precision."""
    models(folder, STYLES + [f"{style} autocast" for style in STYLES], optimizations=["all", "mixed_precision"])


def news(folder):
    contest_of_runs(folder, "news", news_config(folder), real_peers.NEWS_STEPS, 3)


def frozen(folder):
    """The peer's epochs are all alike, so one stands for five."""
    contest_of_runs(folder, "frozen", frozen_config(folder), real_peers.FROZEN_STEPS, 5)
