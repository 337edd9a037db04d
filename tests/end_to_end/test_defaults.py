"""What a config gets where it names no signals and no optimizations."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import sluice
from helpers import files
from helpers.program import run, table

UNNAMED = {"signals": None, "optimizations": None}
SYNTHETIC = {"plugin": "synthetic", "count": 12, "shape": [1, 32, 32]}


def checked(job, *arguments):
    return json.loads(run("check", job.config, *arguments).stdout)["config"]


def names(entries):
    return [entry["plugin"] for entry in entries]


@pytest.mark.parametrize(
    ("task", "model", "signal"),
    [
        ("classification", "mlp", "classification"),
        ("regression", "mlp", "regression"),
        ("segmentation", {"plugin": "unet", "channels": [2]}, "instances"),
        ("detection", "detector", "boxes"),
    ],
)
def test_a_plain_run_records_what_suspects_needs(job, task, model, signal):
    done = job(model=model, epochs=1, data={"train": SYNTHETIC | {"task": task}}, **UNNAMED).train()
    assert "warning" not in done.log and 'signal "' not in done.log
    assert names(json.loads((done.out / "config.json").read_text())["signals"]) == ["loss", signal, "embedding"]
    assert len(done.rows("embeddings")) == len(table("suspects", done.out)) == 12


def test_optimizations_are_all_unless_some_are_named(job):
    plain = job(**UNNAMED)
    every = names(checked(job(optimizations="all"))["optimizations"])
    assert names(checked(plain)["optimizations"]) == every
    assert set(every) - set(names(checked(plain, "--disable", "prefetch")["optimizations"])) == {"prefetch"}
    assert names(checked(plain, "--disable", "prefetch", "--enable", "fast_linear")["optimizations"]) == ["fast_linear"]
    tuned = checked(plain, "--set", "optimizations.prefetch.workers=4")["optimizations"]
    assert (names(tuned), tuned[every.index("prefetch")]["workers"]) == (every, 4)
    none = checked(job(signals=[], optimizations=[]))
    assert none["signals"] == none["optimizations"] == []


class OnlyALoss(nn.Linear):
    def forward(self, inputs, targets):
        return (super().forward(inputs)[:, 0] - targets) ** 2


def test_a_default_signal_gives_way_to_a_model_that_cannot_serve_it_and_a_named_one_does_not(job, tmp_path, random):
    sluice.export(OnlyALoss(3, 1), (torch.zeros(2, 3), torch.zeros(2, dtype=torch.int64)), tmp_path / "m.zip")
    data = {"train": files.hdf5(tmp_path / "d.h5", random.normal(size=(17, 3)).astype("f4"), np.arange(17) % 2)}
    model = {"plugin": "pytorch", "path": str(tmp_path / "m.zip")}
    done = job(model=model, data=data, **UNNAMED).train("--ranks", 2)
    assert "warning" not in done.log
    assert (list(done.rows()), len(done.rows())) == (["sample", "epoch", "step", "loss"], 34)
    assert 'no output named "logits"' in job(model=model, data=data, signals=["classification"]).train(status=1).log


def test_a_run_goes_on_as_it_began_where_its_config_names_nothing(job):
    data = {"train": SYNTHETIC | {"task": "regression"}}
    began = {"signals": [], "optimizations": ["prefetch"], "loss": {"standardize": False}}
    parts = job(data=data, **began).train("--set", "epochs=1")
    parts.config.write_text(job(data=data, **UNNAMED).config.read_text())
    parts.train("--resume").assert_same_as(job(data=data, **began).train())
    assert [change["key"] for change in parts.summary["changes"]] == ["epochs"]
