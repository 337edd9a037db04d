import json
import os

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.program import ROOT, run


def prefetch(workers):
    return {"plugin": "prefetch", "workers": workers, "depth": 2}


@pytest.mark.threads
def test_prefetch_gives_the_same_results_for_any_worker_count(job):
    settings = {
        "data": {"val": 0.2, "transforms": ["flip", {"plugin": "crop", "padding": 2}]},
        "store": {"flush_rows": 8},
    }
    plain = job(**settings).train()
    for workers in (1, 3, 16):
        job(optimizations=[prefetch(workers), "keep_memory", "append_only_flush"], **settings).train().assert_same_as(
            plain
        )


@pytest.mark.threads
def test_a_stage_attached_in_worker_init_runs_in_the_worker(job):
    assert "staged: 14 on the main thread, 0 in workers" in job(optimizations=["worker_stage"]).train().log
    assert "staged: 0 on the main thread, 14 in workers" in job(optimizations=[prefetch(3), "worker_stage"]).train().log


@pytest.mark.threads
def test_a_stream_is_read_once_and_not_once_per_worker(job):
    done = job(data={"train": {"plugin": "scripted", "stream": True}}, optimizations=[prefetch(4)]).train()
    assert "reads: 129\n" in done.log  # two epochs of 64, and a look at the first sample's shape
    assert done.rows()["sample"].tolist() == [*range(64)] * 2


@pytest.mark.threads
def test_a_workers_error_reaches_the_user(job):
    failing = job(data={"train": {"plugin": "scripted", "fail_at": 40}}, optimizations=[prefetch(3)])
    assert 'dataset "scripted": the disk caught fire' in failing.train(status=1).log


@pytest.mark.parametrize("model", ["cnn", "unet"])
def test_the_speed_plugins_on_two_threads_stay_within_rounding(job, model):
    train = {
        "plugin": "synthetic",
        "count": 75,
        "shape": [3, 18, 14],
        "task": "segmentation" if model == "unet" else "classification",
    }
    settings = {
        "model": model,
        "epochs": 1,
        "threads": 2,
        "data": {"train": train, "val": 0.2, "batch_size": 16},
        "optimizer": {"name": "sgd", "lr": 0.01},
    }
    plain, fast = job(**settings).train(), job(optimizations="all", **settings).train()
    assert fast.summary["optimizations"]["fused_batch_norm"] == "active"
    assert fast.summary["val"]["loss"] == pytest.approx(plain.summary["val"]["loss"], rel=1e-5)
    for name, values in plain.weights.items():
        # Rounding can put a value on the other side of a ReLU, which moves a gradient by more than rounding.
        np.testing.assert_allclose(fast.weights[name], values, atol=2e-4, err_msg=name)


def test_mixed_precision_is_close_but_not_equal(job):
    mixed = job(model="cnn", optimizations=["all", {"plugin": "mixed_precision", "emulate": True}]).train()
    error = np.abs(mixed.rows().loss - job(model="cnn").train().rows().loss)
    assert 1e-4 < error.max() < 0.2


def test_the_thread_budget_follows_the_affinity_mask(job):
    one_core = {min(os.sched_getaffinity(0))}
    pinned = job().train(env={"OMP_NUM_THREADS": "8"}, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert pinned.summary["threads_per_rank"] == 1


@pytest.mark.uninstrumented
def test_peak_memory_does_not_grow_with_the_rows_stored(job):
    def peak(epochs):
        data = {"train": {"plugin": "synthetic", "count": 60000, "shape": [1, 2, 2]}, "batch_size": 2000}
        done = job(
            epochs=epochs, data=data, signals=["loss", "classification"], optimizations=["append_only_flush"]
        ).train()
        (done.out / "signals.h5").unlink()
        return done.summary["cost"]["peak_host_bytes"]

    assert peak(100) < 1.1 * peak(10)


def test_ablate_reports_each_optimization(job):
    config = job(optimizations=["prefetch", "uint8_transfer", "fast_linear"]).config
    variants = {v["name"]: v for v in json.loads(run("ablate", config, "--steps", 5, "--rounds", 1, "--json").stdout)}
    assert list(variants) == ["none", "prefetch", "uint8_transfer", "fast_linear", "all"]
    assert variants["uint8_transfer"]["status"] == "inactive: no accelerator"
    assert (variants["prefetch"]["results"], variants["prefetch"]["effect"]) == ("identical", "within noise")
    assert variants["all"]["bytes_written"] > 0


def test_the_loggers_write_what_their_viewers_read(job):
    done = job(loggers=["trace", "tensorboard"], data={"val": 0.2}).train()
    events = [e for e in json.loads((done.out / "trace.json").read_text()) if e["ph"] == "X" and e["args"]["step"] == 1]
    assert [e["name"] for e in events] == ["load", "forward", "backward", "signals", "optimizer", "readback", "flush"]
    scalars = EventAccumulator(str(done.out / "tensorboard")).Reload()
    assert [(e.step, e.value) for e in scalars.Scalars("train/loss")] == [
        (row.step, np.float32(row.loss)) for row in done.rows("metrics").itertuples()
    ]
    assert len(scalars.Scalars("val/accuracy")) == 2


def test_every_optimization_has_a_card():
    assert [
        folder.name for folder in (ROOT / "plugins/optimizations").iterdir() if not (folder / "README.md").exists()
    ] == []
