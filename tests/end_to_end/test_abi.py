"""Plugins built for ABI 1.0. `./dev sanitize` also runs these in a host whose structs have all grown."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from helpers.program import BUILD, plugin_folders, run

pytestmark = pytest.mark.every_libtorch

# ./dev cuda points this at the first build, so that the very same binaries run under another LibTorch.
FROZEN = Path(os.environ.get("SLUICE_PORTABLE_BUILD", BUILD)) / "test_plugins"
KINDS = ["model", "dataset", "transform", "signal", "logger", "optimization", "optimizer"]

# 2 epochs of 5 training and 2 validation batches.
STEPS, BATCHES = 10, 14
ON_EACH_BATCH = {"worker.attach", "codec.encode", "codec.decode", "transfer.attach", "forward.forward"}
ON_EACH_STEP = {"optimizer.step", "readback.submit"}
NOW_AND_THEN = {"loader.open", "operator.bind", "readback.drain", "flush.flush", "constants.get"}
NOW_AND_THEN |= {"memory.allocate", "memory.release"}
# Only a device's tensors are enqueued, and only kernels for the CPU ask for threads.
ONLY_ON = {"cpu": {"threads.parallel"}, "simulated": {"enqueue.enqueue", "enqueue.settle"}}


@pytest.fixture
def train(job):
    def train(*arguments, **changes):
        folders = [str(FROZEN / "frozen_owner"), str(FROZEN / "frozen_wrapper"), *plugin_folders("simulated_device")]
        settings = {
            "data": {"val": 0.2},
            "optimizer": {"name": "sgd", "lr": 0.05, "momentum": 0.9, "weight_decay": 0.01},
            "signals": ["loss", {"plugin": "observer", "every": 5}],
            "plugin_path": folders,
        }
        return job(**settings | changes).train(*arguments)

    return train


def counted(done, plugin):
    return Counter({name: int(calls) for name, calls in re.findall(rf"{plugin} counted (.*): (\d+)", done.log)})


def test_these_tests_name_every_seam():
    header = (Path(__file__).parents[1] / "abi/frozen/sluice/optimization.h").read_text()
    functions = set.union(ON_EACH_BATCH, ON_EACH_STEP, NOW_AND_THEN, *ONLY_ON.values())
    assert {name.split(".")[0] for name in functions} == set(re.findall(r'#define SLUICE_SEAM_\w+ "(\w+)"', header))


@pytest.mark.parametrize("device", ["cpu", "simulated"])
def test_owners_and_wrappers_of_every_seam_are_called_and_change_nothing(train, device):
    # fast_linear is there to ask for threads.
    without = train(device=device, optimizations=["fast_linear"])
    for plugins in (["owner"], ["wrapper"], ["owner", "wrapper"]):
        done = train(device=device, optimizations=["fast_linear", *plugins])
        done.assert_same_as(without)
        for plugin in plugins:
            calls = counted(done, plugin)
            assert {name: calls[name] for name in ON_EACH_BATCH} == dict.fromkeys(ON_EACH_BATCH, BATCHES)
            assert {name: calls[name] for name in ON_EACH_STEP} == dict.fromkeys(ON_EACH_STEP, STEPS)
            assert set(calls) >= NOW_AND_THEN | ONLY_ON[device]
        if device == "cpu" and "owner" in plugins:
            assert counted(done, "owner")["backward.apply"] == STEPS


@pytest.mark.parametrize("device", ["cpu", "simulated"])
def test_bundled_optimizations_take_the_structs_of_an_old_wrapper(train, device):
    settings = {
        "device": device,
        "model": {"plugin": "cnn", "channels": [16], "hidden": [8]},
        "optimizer": {"name": "adamw"},
        "signals": ["loss"],
    }
    # prefetch is named with a worker, since it stands aside where no core is spare.
    prefetch = {"plugin": "prefetch", "workers": 2}
    without = train("--enable", "all", optimizations=[prefetch], **settings)
    done = train("--enable", "all", optimizations=[prefetch, {"plugin": "wrapper", "counts_as": "old"}], **settings)
    done.assert_same_as(without)
    calls = counted(done, "old")
    assert calls["optimizer.step"] == STEPS
    if "SLUICE_GROWN_ABI:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text():
        assert set(calls) >= {f"longer {name}" for name in ("pipeline", "pass", "op", "update", "sink", "flush")}


@pytest.mark.parametrize("kind", [*KINDS, "wrapper"])
def test_a_plugin_of_each_kind_trains_resumes_and_passes_validation(kind):
    report = run("validate", FROZEN / f"frozen_{kind}/frozen_{kind}.so").stdout
    assert "train: ok" in report
    assert "state: ok" in report
