"""Figures say which validation labels they were measured on, and the best epoch is chosen on the present ones."""

import re

import h5py
import numpy as np
import pytest

from helpers import files
from helpers.edits import curate
from helpers.program import run, table


@pytest.fixture
def with_val(job, tmp_path, random):
    """The validation set starts with every label wrong, so the first epoch looks best until they are corrected."""
    labels = np.arange(40) % 2
    inputs = (np.eye(2)[labels] + random.normal(0, 0.1, (40, 2))).astype("float32")
    data = {
        "train": files.hdf5(tmp_path / "t.h5", inputs, labels),
        "val": files.hdf5(tmp_path / "v.h5", inputs[:10], 1 - labels[:10]),
    }
    return lambda **changes: job(data=data, optimizer={"lr": 0.03}, keep_best=True, epochs=3, **changes)


def relabel(done, samples):
    curate(done, "sample,action,value,split\n" + "".join(f"{i},relabel,{i % 2},val\n" for i in samples))


def predicted_loss(done, *arguments):
    return float(re.search(r"loss (\S+)", run("predict", done.out, *arguments).stderr)[1])


def test_figures_name_their_labels(with_val):
    done = with_val().train()
    assert done.summary["val_labels"]["edited"] is False
    assert "edited" not in done.log
    curate(done, "sample,action,value,split\n0,relabel,0,val\n1,discard,,val\n2,keep,,val\n3,discard,,train\n")
    assert "val on edited labels (1 relabelled, 1 discarded)" in done.train("--resume", "--set", "epochs=4").log
    summary = done.summary
    assert summary["val_labels"].items() >= {"edited": True, "relabelled": 1, "discarded": 1, "weighted": 0}.items()
    assert [epoch.get("val_labels") for epoch in summary["history"]] == [None, None, None, summary["val_labels"]]
    assert predicted_loss(done, "--weights", "last") == pytest.approx(summary["val"]["loss"], rel=1e-5)
    assert "measured on edited labels (1 relabelled, 1 discarded)" in run("predict", done.out).stderr
    assert len(table("predict", done.out)) == 10


def test_a_later_epoch_wins_once_the_labels_are_corrected(with_val):
    done = with_val(early_stopping={"patience": 3}).train()
    assert done.summary["best"]["epoch"] == 0
    relabel(done, range(10))
    summary = done.train("--resume", "--set", "epochs=6").summary
    assert (summary["epochs"], summary["best"]) == (6, summary["history"][5])
    assert summary["best_among"] == {"first_epoch": 3, "last_epoch": 5}


@pytest.mark.parametrize(("ranks", "optimizations"), [(1, "all"), (2, [])])
def test_the_best_weights_are_measured_again_and_training_is_not_disturbed(with_val, ranks, optimizations):
    done, unedited = (with_val(optimizations=optimizations).train("--ranks", ranks) for _ in range(2))
    first = done.summary["best"]
    relabel(done, [0])
    for job in (done, unedited):
        job.train("--resume", "--ranks", ranks, "--set", "epochs=4")
    assert "the best weights, of epoch 1, were measured again" in done.log
    best = done.summary["best"]
    assert (best["epoch"], best["val_labels"]["relabelled"], done.summary["history"][0]) == (0, 1, first)
    assert best["val.loss"] != first["val.loss"]
    assert best["val.loss"] == pytest.approx(predicted_loss(done, "--weights", "best"), rel=1e-5)
    assert len(done.rows(split="val")) == 40
    for name in ("weights.safetensors", "best.safetensors"):
        assert (done.out / name).read_bytes() == (unedited.out / name).read_bytes()
    assert "measured again" not in done.train("--resume", "--ranks", ranks, "--set", "epochs=5").log
    assert done.summary["best"] == best


def test_labels_that_were_corrected_in_the_data_count_as_edited_too(with_val, tmp_path):
    done = with_val().train()
    with h5py.File(tmp_path / "v.h5", "r+") as file:
        file["labels"][:] = np.arange(10) % 2
    summary = done.train("--resume", "--accept-changed-data", "--set", "epochs=4").summary
    assert (summary["val_labels"]["changed_in_data"], summary["best"]["epoch"]) == (10, 3)
    assert "measured again" in done.log
