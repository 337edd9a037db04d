"""What the store, prefetching, checkpoints and ranks cost or buy."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.measure import compare, fresh_run, interleave, seconds_of, show, spread, step_ms
from helpers.program import BUILD, plugin_folders, run


def flush(folder):
    """Over a whole run, since the default's cost comes in bursts: a flush rewrites only when segments carry over."""
    config = {
        "device": "cpu",
        "model": {"plugin": "mlp", "hidden": []},
        "data": {"train": {"plugin": "synthetic", "count": 100000, "shape": [1, 2, 2]}, "batch_size": 1024},
        "signals": ["loss", "classification"],
    }
    rows = []
    for epochs in (10, 40):
        for name, optimizations in {"default": [], "append_only_flush": ["append_only_flush"]}.items():
            done = fresh_run(folder, config | {"epochs": epochs, "optimizations": optimizations})
            cost = done.summary["cost"]
            megabytes = [
                f"{size / 1e6:.0f}" for size in (cost["bytes_written"], (done.out / "signals.h5").stat().st_size)
            ]
            rows.append([f"{epochs * 100000:,}", name, cost["flushes"], *megabytes, f"{cost['seconds']['flush']:.2f}"])
    show(["rows", "", "flushes", "MB written", "MB in signals.h5", "s that steps waited"], rows)


def prefetch(folder):
    def config(busy, optimizations):
        data = {"train": {"plugin": "scripted", "count": 32000, "width": 784, "busy_microseconds": busy}}
        model = {"plugin": "mlp", "hidden": [512, 256]}
        return {
            "device": "cpu",
            "threads": 1,
            "model": model,
            "data": data,
            "signals": [],
            "optimizations": optimizations,
            "plugin_path": plugin_folders("scripted"),
        }

    busy = median(step_ms(fresh_run(folder, config(0, []))) for _ in range(3)) * 1000 / 64  # as slow as the step
    trials = {
        name: lambda o=o: step_ms(fresh_run(folder, config(busy, o)))
        for name, o in {"without": [], "prefetch": ["prefetch"]}.items()
    }
    compare(interleave(trials, 7), "ms per step", "prefetch")


def checkpoints(folder):
    from benchmarks.speed import config_of, resnet_config

    rows = []
    for model, config in {"mlp": config_of("mlp"), "cnn": config_of("cnn"), "resnet": resnet_config(folder)}.items():
        costs = [fresh_run(folder, config).summary["cost"]["seconds"] for _ in range(3)]
        seconds = [cost["checkpoint"] + cost["flush"] for cost in costs]
        rows.append([model, spread([1000 * s for s in seconds]), f"{median(seconds) / 300:.4%}"])
    show(["model", "ms per checkpoint, with its flush", "of the default 300 s"], rows)


def ranks(folder):
    from benchmarks.speed import config_of, python_peer

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        shared = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(probe.getsockname()[1]),
            "WORLD_SIZE": "2",
            "GLOO_SOCKET_IFNAME": "lo",
        }
    one_thread = {"OMP_NUM_THREADS": "1"}
    alone = python_peer("tuned", "cnn", 60, **one_thread)
    with ThreadPoolExecutor(2) as pool:
        pair = list(
            pool.map(lambda rank: python_peer("distributed", "cnn", 60, RANK=rank, **shared, **one_thread), "01")
        )
        config = config_of("cnn", max_steps=200)

        def one_rank(name):
            return step_ms(fresh_run(folder / name, config, env=one_thread))

        trials = {
            "Sluice, 1 rank": lambda: one_rank("a"),
            "Sluice, 2 ranks": lambda: step_ms(fresh_run(folder, config, "--ranks", 2, env=one_thread)) / 2,
            "Sluice, 2 separate runs": lambda: max(pool.map(one_rank, "ab")) / 2,
            "PyTorch, 1 process": alone,
            "PyTorch, DDP on 2": lambda: max(pool.map(lambda peer: peer(), pair)) / 2,
        }
        compare(interleave(trials, 5), "ms per 64 samples", "Sluice, 2 ranks")
    for peer in (alone, *pair):
        peer.close()


def device(folder):
    """On the simulated device, where only the bytes mean anything."""
    data = {
        "train": {"plugin": "synthetic", "task": "segmentation", "count": 4000, "shape": [3, 64, 64]},
        "batch_size": 8,
    }
    config = {
        "device": "simulated",
        "model": {"plugin": "unet", "channels": [8, 16]},
        "data": data,
        "signals": ["loss", "instances"],
        "store": {"flush_seconds": 1e6},
    }
    config["plugin_path"] = plugin_folders("simulated_device")

    def peak(rows, *more):
        done = fresh_run(
            folder, config, "--set", f"store.flush_rows={rows}", "--enable", ",".join(["append_only_flush", *more])
        )
        return f"{done.summary['cost']['peak_device_bytes'] / 2**20:.1f}"

    show(
        ["flush_rows", "peak MiB", "with cpu_target_detach"],
        [[rows, peak(rows), peak(rows, "cpu_target_detach")] for rows in (60, 6000)],
    )


def plugin_build(folder):
    def build(language):
        shutil.rmtree(folder / "mine", ignore_errors=True)
        run("new", "model", "mine", "--lang", language, cwd=folder)
        options = {"cwd": folder / "mine", "program": "cmake", "env": {"CC": "/usr/bin/cc", "CXX": "/usr/bin/c++"}}
        return seconds_of(
            lambda: [run(*step, **options) for step in (["-B", "b", f"-DCMAKE_PREFIX_PATH={BUILD}"], ["--build", "b"])]
        )

    results = interleave({language: lambda name=language: build(name) for language in ("c", "cpp")}, 3)
    show(
        ["--lang", "s to configure and build the model template"],
        [[name, spread(values)] for name, values in results.items()],
    )
