"""What each accelerator optimization saves, counted on the simulated device."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import sluice
from helpers import files
from helpers.program import DEVICE, plugin_folders, run

pytestmark = pytest.mark.every_libtorch

SEVEN = "cpu_target_detach,append_only_flush,non_blocking_copy,uint8_transfer,deferred_readback,prefetch,constant_cache"
MASKS = {"plugin": "synthetic", "task": "segmentation", "count": 600, "shape": [1, 32, 32]}


@pytest.fixture
def on_device(job):
    def make(**changes):
        if DEVICE != "simulated":
            return job(device=DEVICE, **changes)
        folders = plugin_folders("simulated_device", "careless_copy", "count_calls", "scripted", "witness")
        return job(device=DEVICE, plugin_path=folders, loggers=["simulated_device"], **changes)

    return make


@pytest.fixture
def counted(on_device):
    """The device's counts in each of steps 1 to 39, and in all."""

    def count(*optimizations, signals=("loss", "classification"), **changes):
        data = {"train": {"plugin": "synthetic", "count": 400, "shape": [1, 8, 8]}}
        store = {"flush_seconds": 1000}
        done = on_device(
            epochs=1, data=data, signals=signals, store=store, optimizations=optimizations, **changes
        ).train()
        counts = pd.read_csv(done.out / "device.csv")
        assert counts.early_reuses.max() == counts.early_frees.max() == 0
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


def test_deferred_readback_takes_the_syncs_out_of_the_steps_and_cpu_target_detach_adds_none(counted):
    assert counted().syncs.tolist() == [1] * 39
    for others in ((), ("cpu_target_detach",)):
        assert counted("deferred_readback", *others).syncs.sum() == 0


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
    assert pd.read_csv(careless("early_free").train().out / "device.csv").early_frees.max() == 14
    assert pd.read_csv(careless("none").train().out / "device.csv").early_frees.max() == 0


def test_with_all_a_step_neither_waits_nor_pins_memory_and_the_run_takes_one_stream(on_device):
    signals = ["loss", "classification", {"plugin": "witness", "columns": ["input"], "count": True}]
    data = {"train": {"plugin": "synthetic", "count": 400, "shape": [1, 8, 8]}, "val": 0.2}
    settings = {"data": data, "signals": signals, "clip_norm": 1, "store": {"flush_seconds": 1000}}
    counts = pd.read_csv(on_device(epochs=3, optimizations="all", **settings).train().out / "device.csv")
    in_last_epoch = counts.diff()[81:]
    assert len(in_last_epoch) == 39
    assert in_last_epoch[["syncs", "blocking_uploads", "pinned_allocations"]].sum().tolist() == [0, 0, 0]
    assert counts.iloc[-1][["streams", "early_frees", "early_reuses"]].tolist() == [1, 0, 0]


@pytest.mark.parametrize("classes", [4, 1000])
def test_recording_loss_and_classification_adds_at_most_six_operator_calls_to_a_step(on_device, classes):
    def calls(signals):
        data = {"train": {"plugin": "synthetic", "count": 1600, "shape": [1, 8, 8], "classes": classes}}
        store = {"flush_rows": 400, "flush_seconds": 1000}
        done = on_device(epochs=1, data=data, signals=signals, store=store, optimizations=["all", "count_calls"])
        return done.train().calls("count_calls")[0]

    assert 0 < (calls(["loss", "classification"]) - calls([])) / 200 <= 6


def test_clipping_takes_as_many_launches_for_any_number_of_parameters(counted):
    def added(hidden):
        model = {"plugin": "mlp", "hidden": hidden}
        return set(counted(model=model, clip_norm=1).launches - counted(model=model).launches)

    assert added([8]) == added([8] * 6) != {0}


@pytest.mark.any_device
@pytest.mark.parametrize("classes", [2, 300])
def test_recorded_values_do_not_depend_on_how_many_batches_wait_together(job, on_device, classes):
    data = {"train": {"plugin": "synthetic", "count": 100, "shape": [1, 8, 8], "classes": classes}, "val": 0.2}
    settings = {"data": data, "signals": [{"plugin": "classification", "every": 2}, "loss"], "optimizer": "sgd"}
    seldom = on_device(**settings).train()
    on_device(store={"flush_rows": 1}, **settings).train().assert_same_as(seldom)
    here = job(**settings).train()
    here.assert_close_to(seldom)
    assert here.rows().confidence.isna().tolist() == (here.rows().step % 2 == 1).tolist()
    assert list(here.rows())[3:5] == ["label", "prediction"]


class Attending(nn.Module):
    def forward(self, x):
        heads = self.spread(x).view(-1, 6, 2, 4).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads)
        return self.head(mixed.transpose(1, 2).contiguous().view(-1, 48))


class Pooling(nn.Module):
    def forward(self, x):
        return self.head(nn.functional.adaptive_avg_pool2d(self.spread(x)[:, None], (4, 12)).flatten(1))


class Enlarging(nn.Module):
    def forward(self, x):
        return self.head(nn.functional.interpolate(self.spread(x)[:, None], (4, 12), mode="bilinear").flatten(1))


@pytest.fixture
def exported(tmp_path, random):
    def export(module):
        module.spread, module.head = nn.Linear(5, 8), nn.Linear(48, 2)
        inputs = random.normal(size=(16, 6, 5)).astype("float32")
        sluice.export(module, (torch.tensor(inputs),), tmp_path / "model.zip")
        train = files.hdf5(tmp_path / "data.h5", inputs, np.arange(16) % 2)
        return {"model": {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}, "data": {"train": train}}

    return export


@pytest.mark.any_device
def test_a_view_that_was_traced_on_the_cpu_works_on_the_devices_strides(job, on_device, exported):
    settings = exported(Attending()) | {"optimizer": "sgd", "tf32": False}
    on_device(**settings).train().assert_close_to(job(**settings).train())


@pytest.mark.any_device
@pytest.mark.parametrize("module", [Pooling, Enlarging])
def test_a_kernel_that_would_spoil_an_exact_resume_needs_consent(on_device, exported, module):
    settings = exported(module())
    assert 'set "deterministic" to false' in on_device(**settings).train(status=2).log
    assert on_device(deterministic=False, **settings).train().summary["status"] == "finished"


def test_mixed_precision_stands_aside_on_a_card_without_bfloat16(on_device):
    def status(**variables):
        return on_device(optimizations=["mixed_precision"]).train(env=variables).summary["optimizations"]

    assert status() == {"mixed_precision": "active"}
    assert status(SIMULATED_OLD_CARD="1") == {"mixed_precision": "inactive: this device has no bfloat16"}


def test_a_run_on_the_cpu_and_its_report_never_load_cuda(job):
    done = job(device="cpu").train(env={"LD_DEBUG": "files"})
    for printed in (done.log, run("report", done.out, env={"LD_DEBUG": "files"}).stderr):
        assert "file=libtorch_cpu.so" in printed
        assert "libtorch_cuda" not in printed


def test_a_slurm_task_with_its_own_card_and_cores_uses_all_of_them(on_device):
    """The ranks never meet, so this goes only as far as the refusal of several on this device."""
    slurm = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "1",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_PROCID": "1",
        "SLURM_LOCALID": "1",
    }
    assert "needs device number 1" in on_device().refusal(env=slurm)
    assert "several ranks need the CPU or CUDA" in on_device().refusal(env=slurm | {"SLURM_GPUS_PER_TASK": "1"})


def test_the_doctor_checks_each_device_optimization_and_reports_a_device_that_fails():
    arguments = ("doctor", "--device", "simulated", "--plugin-path", *plugin_folders("simulated_device"))
    found = json.loads(run(*arguments, "--json").stdout)
    checks = found["devices"]["simulated"]
    assert {"training", "agreement with the CPU", "resume", "resume with all", *SEVEN.split(",")} <= set(checks)
    assert all(check["passed"] for check in checks.values())
    assert {checks[name]["detail"] for name in ("resume", "non_blocking_copy", "cpu_target_detach")} == {
        "the same bits"
    }
    assert "LibTorch 2." in found["versions"]["libtorch"]

    printed = run(*arguments, env={"SIMULATED_FAULT": "aten::_log_softmax"}, status=1).stdout
    assert "FAILED  training: it ends with status 1" in printed
    assert "attach all of this" in printed
