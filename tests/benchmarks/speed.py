"""Sluice with every optimization, recording every sample, against trainers that record nothing."""

import gzip
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

import sluice
from benchmarks import peers
from benchmarks.measure import Peer, busy_process, compare, fresh_run, interleave, seconds_of, spread, step_ms
from benchmarks.turns import paired_ratio, take_turns
from helpers import fashion, files
from helpers.program import BUILD, merged

# glibc then keeps freed memory, instead of faulting it in again on every step, and asks for huge pages.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": "2000000000",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
STEPS = {"mlp": 2800, "cnn": 500, "resnet": 12}


def config_of(model, **changes):
    settings = {"device": "cpu", "data": {"val": None}, "max_steps": STEPS[model], "optimizations": "all"}
    return merged(fashion.reference_config(model), merged(settings, changes))


def python_peer(style, model, steps, **variables):
    tuning = KEEP_MEMORY if style not in ("dataloader", "lightning") else {}
    return Peer([sys.executable, "-m", "benchmarks.peers", style, model], steps, {**os.environ, **tuning, **variables})


def floor(model):
    """A trial that gives a step's arithmetic at the best rate of a large product, through MKL or oneDNN."""
    module, images, labels = peers.workload(model)
    with FlopCounterMode(display=False) as counter:
        torch.nn.functional.cross_entropy(module(images[:64] / 255), labels[:64]).backward()
    square = torch.randn(1024, 1024)

    def trial():
        products = [lambda x=x: torch.nn.functional.linear(x, x) for x in (square, square.to_mkldnn())]
        seconds = min(seconds_of(product) for product in products * 20)
        time.sleep(0.3)
        return 1000 * seconds * counter.get_total_flops() / (2 * 1024**3)

    return trial


def against_peers(folder, model, config):
    steps = max(10, STEPS[model] // 4)
    others = {
        "PyTorch, tuned": python_peer("tuned", model, steps),
        "PyTorch, tuned and compiled": python_peer("compiled", model, steps),
        "PyTorch, DataLoader loop": python_peer("dataloader", model, steps),
    }
    if model != "resnet":
        for path in fashion.FOLDER.iterdir():
            (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        others["Lightning"] = python_peer("lightning", model, steps)
        others["LibTorch C++"] = Peer([BUILD / "bin/libtorch_peer", model, folder], steps)
    ours = {
        "Sluice": lambda: step_ms(fresh_run(folder, config)),
        "Sluice, no optimizations": lambda: step_ms(
            fresh_run(folder, config | {"max_steps": steps, "optimizations": []})
        ),
    }
    compare(interleave(ours | others | {"Floor": floor(model)}, 7), "ms per step", "Sluice")
    for peer in others.values():
        peer.close()


def mlp(folder):
    against_peers(folder, "mlp", config_of("mlp"))


def cnn(folder):
    against_peers(folder, "cnn", config_of("cnn"))


def resnet_config(folder):
    module, images, labels = peers.workload("resnet")
    sluice.export(module, (images[:2] / 255,), folder / "resnet.zip")
    data = {"train": files.hdf5(folder / "images.h5", images.numpy(), labels.numpy()), "val": None}
    return config_of("cnn", data=data, max_steps=STEPS["resnet"]) | {
        "model": {"plugin": "pytorch", "path": str(folder / "resnet.zip")}
    }


def resnet(folder):
    against_peers(folder, "resnet", resnet_config(folder))


def recording(folder):
    """A turn has one flush, whose thread competes with the step. The final merge is timed in whole runs."""
    for model in ("mlp", "cnn"):
        config = config_of(model)
        variants = {"recording": ["--set=store.flush_rows=65536"], "no signals": ["--set=signals=[]"]}
        times, _ = take_turns(folder / model, config, variants, 1024, 30 if model == "mlp" else 6)
        costs = [fresh_run(folder, config).summary["cost"] for _ in range(5)]
        merges = [100 * cost["seconds"]["merge"] / cost["training_seconds"] for cost in costs]
        print(
            f"{model}: a step of {median(times['recording']):.3g} ms takes {paired_ratio(*times.values())} times as "
            f"long as with no signals, and the merge adds {spread(merges, 2)}%.\n"
        )


def footprint(folder):
    def theirs(model):
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.peers", "dataloader", model],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        answers = [
            (print(steps, file=process.stdin), process.stdout.readline(), time.perf_counter())[2] for steps in (1, 200)
        ]
        kibibytes = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        process.communicate()
        return answers[0] - start, int(kibibytes) / 1024

    def ours(model):
        """The time is that of a whole run of one step, so it also has the saving and the exit."""
        config = fashion.reference_config(model) | {"optimizations": "all", "device": "cpu"}
        seconds = seconds_of(lambda: fresh_run(folder, merged(config, {"max_steps": 1, "data": {"val": None}})))
        return seconds, fresh_run(folder, config | {"epochs": 2}).summary["cost"]["peak_host_bytes"] / 2**20

    for model in ("mlp", "cnn"):
        results = interleave({f"Sluice, {model}": lambda m=model: ours(m), "PyTorch": lambda m=model: theirs(m)}, 5)
        for place, unit in enumerate(("s to the first step", "peak MiB")):
            compare({name: [pair[place] for pair in pairs] for name, pairs in results.items()}, unit, "PyTorch")


def crowded(folder):
    def beside_a_busy_process(config, *arguments):
        with busy_process():
            return step_ms(fresh_run(folder, config, *arguments))

    for model in ("mlp", "cnn"):
        config = config_of(model)
        trials = {
            f"{model}, alone": lambda c=config: step_ms(fresh_run(folder, c)),
            "crowded": lambda c=config: beside_a_busy_process(c),
            "crowded, without shared_cores": lambda c=config: beside_a_busy_process(
                c | {"max_steps": 200}, "--disable", "shared_cores"
            ),
        }
        compare(interleave(trials, 5), "ms per step", f"{model}, alone")
