"""What each of the seven overhead optimizations buys: all of them, against all but that one."""

from trials import ratio, spread, step_ms

SEVEN = [
    *("cpu_target_detach", "append_only_flush", "non_blocking_copy", "uint8_transfer"),
    *("deferred_readback", "prefetch", "constant_cache"),
]


def config_of(workload, rehearses):
    if workload == "mlp":
        train = {"plugin": "synthetic", "count": 10**6, "shape": [1, 28, 28], "classes": 10}
        return {
            "model": {"plugin": "mlp", "hidden": [256, 128]},
            "data": {"train": train, "batch_size": 64},
            "signals": ["loss", "classification", {"plugin": "observer", "every": 10}],
            "store": {"flush_rows": 6400},
            "max_steps": 100 if rehearses else 2500,
        }
    train = {
        "plugin": "synthetic",
        "task": "segmentation",
        "count": 10**4,
        "shape": [3, *[128 if rehearses else 512] * 2],
    }
    return {
        "model": {"plugin": "unet", "channels": [16, 32, 64]},
        "data": {"train": train, "batch_size": 2 if rehearses else 8},
        "signals": ["loss", "instances"],
        "store": {"flush_seconds": 1000},
        "max_steps": 4 if rehearses else 80,
    }


def run(workload, bench, note):
    variants = {"all": SEVEN, "none": []} | {f"without {left}": [n for n in SEVEN if n != left] for left in SEVEN}
    configs = {
        name: config_of(workload, bench.rehearses) | {"optimizations": names} for name, names in variants.items()
    }

    def timings():
        runs = bench.interleave({name: lambda c=config: bench.train(c) for name, config in configs.items()}, until=280)
        times = {name: [step_ms(summary) for summary in summaries] for name, summaries in runs.items()}
        return {
            name: {
                "ms_per_step": spread(times[name]),
                "times_as_long_as_all": ratio(times[name], times["all"]),
                "peak_device_mib": round(runs[name][0]["cost"]["peak_device_bytes"] / 2**20, 1),
                "mib_written": round(runs[name][0]["cost"]["bytes_written"] / 2**20, 1),
            }
            for name in runs
        } | {"statuses": runs["all"][0]["optimizations"]}

    def validation_seconds(deterministic):
        """A deterministic GPU counts each class by sorting."""
        data = configs["all"]["data"]
        few = data["train"] | {"count": (2 if bench.rehearses else 20) * data["batch_size"]}
        changes = {"epochs": 1, "deterministic": deterministic, "data": data | {"train": few, "val": 0.5}}
        return bench.train(configs["all"] | changes)["cost"]["seconds"]["validation"]

    note("time and memory", timings)
    note("seconds of validation", lambda: {"deterministic": validation_seconds(True), "not": validation_seconds(False)})
    for name, config in configs.items():
        note(f"in each step, {name}", lambda c=config: bench.counts(c))
