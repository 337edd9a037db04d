"""The signal `embedding`, and what each kind of model hands it."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist
from torch import nn

import sluice
from helpers import files
from helpers.program import table

SIGNALS = ["loss", "embedding"]


def matrix(done, split="train"):
    """Each sample's latest."""
    return np.stack(done.rows("embeddings", split).groupby("sample").embedding.last())


def test_an_mlp_records_its_inputs_once_and_apart_from_the_samples(job, random, tmp_path):
    x = random.normal(size=(40, 12)).astype("float32")
    data = {"train": files.hdf5(tmp_path / "d.h5", x, np.arange(40) % 2), "val": 0.25}
    done = job(epochs=5, data=data, signals=SIGNALS, optimizations="all").train()
    train, val = done.rows("embeddings"), done.rows("embeddings", "val")
    assert (len(train), val.epoch.unique().tolist()) == (30, [0, 1])
    both = pd.concat([train, val])
    np.testing.assert_allclose(np.stack(both.embedding), x[both["sample"]], atol=1e-4)
    assert "embedding" not in done.rows()
    printed = table("export", done.out, "--table", "embeddings")
    assert list(printed) == list(train)
    np.testing.assert_allclose(
        [np.array(row.lstrip("'").split(), float) for row in printed.embedding], np.stack(train.embedding), 1e-6
    )


def test_a_wide_embedding_is_narrowed_and_keeps_its_distances(job, random, tmp_path):
    x = (random.normal(size=(24, 5000)) * random.uniform(1, 5, (24, 1))).astype("float32")
    done = job(data={"train": files.hdf5(tmp_path / "d.h5", x, np.arange(24) % 2)}, signals=SIGNALS).train()
    assert matrix(done).shape == (24, 768)
    np.testing.assert_allclose(pdist(matrix(done)), pdist(x), rtol=0.12)


@pytest.mark.parametrize("ranks", [1, 2])
def test_one_that_learns_is_recorded_in_two_epochs_and_resumes_exactly(job, ranks):
    config = {"model": {"plugin": "cnn"}, "epochs": 4, "signals": SIGNALS, "optimizations": "all", "data": {"val": 0.2}}
    whole = job(**config).train("--ranks", ranks)
    parts = job(**config).train("--ranks", ranks, "--set", "max_steps=4")
    parts.train("--ranks", ranks, "--resume")
    assert whole.rows("embeddings").groupby("epoch").size().to_dict() == {0: 40, 1: 40}
    pd.testing.assert_frame_equal(parts.rows("embeddings"), whole.rows("embeddings"), check_exact=True)
    np.testing.assert_array_equal(matrix(parts, "val"), matrix(whole, "val"))


def test_it_can_be_added_to_a_finished_run(job):
    done = job(epochs=3).train()
    done.train("--resume", "--set", "epochs=4", "--set", 'signals=["embedding"]')
    done.train("--resume", "--set", "epochs=7", "--set", 'signals=["embedding"]')
    assert done.rows("embeddings").groupby("epoch").size().to_dict() == {3: 50}


def test_an_exported_model_gives_what_enters_its_head(job, random, tmp_path):
    body = nn.Sequential(nn.Conv2d(1, 6, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()).requires_grad_(False)
    module = nn.Sequential(body, nn.Dropout(), nn.Linear(6, 5), nn.Tanh(), nn.Dropout(), nn.Linear(5, 2))
    x = random.normal(size=(16, 1, 6, 6)).astype("float32")
    sluice.export(module, (torch.from_numpy(x[:2]),), tmp_path / "m.zip")
    model = {"plugin": "pytorch", "path": str(tmp_path / "m.zip")}
    done = job(
        model=model, data={"train": files.hdf5(tmp_path / "d.h5", x, np.arange(16) % 2)}, signals=SIGNALS
    ).train()
    np.testing.assert_allclose(matrix(done), body(torch.from_numpy(x)), atol=1e-4)
