"""What each accelerator optimization saves, counted on the simulated device."""

import numpy as np
import pandas as pd
import pytest

from helpers.program import DEVICE, plugin_folders

pytestmark = pytest.mark.every_libtorch

SEVEN = "cpu_target_detach,append_only_flush,non_blocking_copy,uint8_transfer,deferred_readback,prefetch,constant_cache"
MASKS = {"plugin": "synthetic", "task": "segmentation", "count": 600, "shape": [1, 32, 32]}


@pytest.fixture
def on_device(job):
    def make(**changes):
        if DEVICE != "simulated":
            return job(device=DEVICE, **changes)
        folders = plugin_folders("simulated_device", "careless_copy", "scripted", "witness")
        return job(device=DEVICE, plugin_path=folders, loggers=["simulated_device"], **changes)

    return make


@pytest.fixture
def counted(on_device):
    """The device's counts in each of steps 1 to 39, and in all."""

    def count(*optimizations, signals=("loss", "classification")):
        data = {"train": {"plugin": "synthetic", "count": 400, "shape": [1, 8, 8]}}
        store = {"flush_seconds": 1000}
        done = on_device(epochs=1, data=data, signals=signals, store=store, optimizations=optimizations).train()
        counts = pd.read_csv(done.out / "device.csv")
        assert counts.early_reuses.max() == 0
        return counts.diff()[1:40]

    return count


def test_non_blocking_copy_leaves_no_blocking_copy_in_a_step(counted):
    assert set(counted().blocking_uploads) == {2}
    with_it = counted("non_blocking_copy")
    assert (set(with_it.blocking_uploads), set(with_it.syncs)) == ({0}, {1})


def test_uint8_transfer_moves_a_quarter_of_the_image_bytes(counted):
    labels = 8 * 8
    assert set(counted().uploaded_bytes - labels) == {4 * 8 * 64}
    assert set(counted("uint8_transfer").uploaded_bytes - labels) == {8 * 64}


def test_deferred_readback_syncs_once_in_ten_steps_and_cpu_target_detach_adds_none(counted):
    assert counted().syncs.tolist() == [1] * 39
    for others in ((), ("cpu_target_detach",)):
        assert counted("deferred_readback", *others).syncs.tolist() == [step % 10 == 9 for step in range(1, 40)]


def test_constant_cache_builds_nothing_after_the_first_step(counted):
    assert counted(signals=["observer"]).constants.min() == 6
    assert counted("constant_cache", "uint8_transfer", signals=["observer"]).constants.max() == 0


@pytest.mark.any_device
def test_cpu_target_detach_keeps_device_memory_flat(on_device):
    def peak(flush_rows, optimizations):
        store = {"flush_rows": flush_rows, "flush_seconds": 1000}
        settings = {"model": {"plugin": "unet", "channels": [2]}, "signals": ["instances"], "store": store}
        done = on_device(epochs=1, data={"train": MASKS, "batch_size": 4}, optimizations=optimizations, **settings)
        return done.train("--enable", "append_only_flush").summary["cost"]["peak_device_bytes"]

    assert peak(800, ["cpu_target_detach"]) == peak(8, ["cpu_target_detach"])
    assert peak(800, []) > peak(8, []) + 700 * 32 * 32


@pytest.mark.any_device
def test_the_optimizations_and_a_resume_change_no_bit_on_the_device(on_device):
    settings = {"model": "cnn", "data": {"val": 0.2}, "signals": ["loss", "classification", "observer", "witness"]}
    plain = on_device(**settings).train()
    fast = on_device(**settings).train("--enable", SEVEN, "--set", "max_steps=3").train("--enable", SEVEN, "--resume")
    assert set(fast.summary["optimizations"].values()) == {"active"}
    assert all(fast.summary["optimization_calls"][name]["taken"] > 0 for name in SEVEN.split(","))
    fast.assert_same_as(plain)


def test_the_device_plugins_count_each_batch_and_uint8_transfer_says_when_it_gets_floats(on_device):
    names = ["non_blocking_copy", "deferred_readback", "uint8_transfer"]
    calls = on_device(optimizations=names).train().summary["optimization_calls"]
    assert calls == {name: {"taken": 14, "passed_on": 0, "reasons": {}} for name in names}
    floats = on_device(optimizations=names, data={"transforms": [{"plugin": "normalize", "mean": [0.5], "std": [1]}]})
    assert floats.train().summary["optimization_calls"]["uint8_transfer"] == {
        "taken": 0,
        "passed_on": 14,
        "reasons": {"inputs that are not bytes, as after normalize": 14},
    }


@pytest.mark.any_device
def test_the_device_agrees_with_the_cpu(job, on_device):
    settings = {"signals": ["loss", "classification", "witness"], "optimizer": "sgd"}
    here, there = job(**settings).train().rows(), on_device(optimizations="all", **settings).train().rows()
    assert np.array_equal(np.stack(here.input), np.stack(there.input))
    pd.testing.assert_frame_equal(here.drop(columns="input"), there.drop(columns="input"), atol=1e-4)


@pytest.mark.any_device
def test_a_deferred_nan_is_reported_at_the_step_where_it_arose(on_device):
    data = {"train": {"plugin": "scripted", "count": 200, "nan_at": 27}, "shuffle": False}
    failed = on_device(data=data, optimizations=["deferred_readback"]).train(status=1)
    assert "not finite (NaN) at step 3, in epoch 0, for the samples 27; the rest of the batch was 24, 25" in failed.log
    assert failed.summary["status"] == "failed"


def test_the_simulated_device_catches_a_missing_wait_and_a_buffer_reused_too_early(on_device):
    def careless(mistake):
        return on_device(optimizations=[{"plugin": "careless_copy", "mistake": mistake}])

    careless("none").train().assert_same_as(on_device().train())
    assert "not finite (NaN) at step 0" in careless("no_wait").train(status=1).log
    assert pd.read_csv(careless("reuse").train().out / "device.csv").early_reuses.max() == 14
