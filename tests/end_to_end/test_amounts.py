"""Amounts are standardized by default, while every weights file and prediction stays in the label's own units."""

import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import TensorDataset

import sluice
from helpers import files
from helpers.models import Mlp
from helpers.program import run, table

INPUTS = np.random.default_rng(0).normal(size=(120, 3)).astype("float32")
PRICES = (300_000 + INPUTS @ [40_000, -9000, 0]).astype("float32")


class Skip(nn.Linear):
    """No rescaling of its layer rescales its output."""

    def __init__(self, factor=1):
        super().__init__(3, 1)
        self.factor = factor

    def forward(self, x):
        return (super().forward(x) + x[:, :1]) * self.factor


@pytest.fixture
def priced(job, tmp_path):
    def make(labels=PRICES, module=None, **changes):
        if module is not None:
            sluice.export(module, (torch.zeros(2, 3),), tmp_path / "m.zip")
            changes["model"] = {"plugin": "pytorch", "path": str(tmp_path / "m.zip")}
        data = {"train": files.hdf5(tmp_path / "d.h5", INPUTS, labels), "val": 0.2}
        return job(**{"data": data, "epochs": 8, "optimizer": {"lr": 0.02}} | changes)

    return make


def predictions(done, *arguments):
    return table("predict", done.out, *arguments).prediction


def test_prices_are_learnt_and_both_weights_files_predict_them_in_pytorch(priced):
    done = priced(keep_best=True).train()
    assert done.summary["val"]["r2"] > 0.98
    module = Mlp(3, [8], 1)
    for file, choice in {"weights": "last", "best": "best"}.items():
        module.load_state_dict(load_file(done.out / f"{file}.safetensors"))
        said = table("predict", done.out, "--weights", choice)
        np.testing.assert_allclose(module(torch.tensor(INPUTS[said["sample"]])).detach()[:, 0], said.prediction, 1e-6)
    assert table("predict", done.out, "--weights", "last").loss.mean() == pytest.approx(
        done.summary["val"]["loss"], 1e-3
    )
    parts = priced(keep_best=True).train("--set", "max_steps=15").train("--resume")
    parts.assert_same_as(done)
    assert (parts.out / "best.safetensors").read_bytes() == (done.out / "best.safetensors").read_bytes()


@pytest.mark.parametrize("first", [None, True])
def test_another_runs_weights_predict_what_they_did_whatever_this_run_does(priced, first):
    earlier = priced(loss={"standardize": first}).train()
    file = str(earlier.out / "weights.safetensors")
    expected = predictions(earlier)
    for standardize in (None, True, False):
        later = priced(PRICES * 1.1, weights=file, max_steps=0, loss={"standardize": standardize}).train()
        np.testing.assert_allclose(predictions(later), expected, 1e-5)
    np.testing.assert_allclose(predictions(later, "--weights", file), expected, 1e-5)


def test_an_exported_module_learns_prices_and_keeps_what_it_has_learnt(priced):
    module = nn.Linear(3, 1)
    done = priced(module=module, epochs=15).train()
    assert done.summary["val"]["r2"] > 0.98
    expected = predictions(done)
    module.load_state_dict(load_file(done.out / "weights.safetensors"))
    np.testing.assert_allclose(predictions(priced(module=module, max_steps=0).train()), expected, 1e-5)


def test_a_module_that_bounds_its_output_gets_the_labels_as_they_are(priced):
    shares = torch.tensor(INPUTS[:, 0]).sigmoid().numpy()
    done = priced(shares, nn.Sequential(nn.Linear(3, 1), nn.Sigmoid()), epochs=15).train()
    assert done.summary["val"]["r2"] > 0.95


@pytest.mark.parametrize("labels", [PRICES, PRICES - 300_000, PRICES * 1e-9], ids=["large", "centred", "small"])
def test_a_scale_that_the_model_cannot_take_is_asked_about(priced, labels):
    message = priced(labels, Skip()).refusal()
    assert all(word in message for word in ("loss.standardize", "true", "label_deviation", "false"))


def test_a_model_that_cannot_take_the_scale_goes_on_once_it_is_chosen_or_within_reach(priced, tmp_path):
    trained = Skip()
    trained.load_state_dict({"weight": torch.tensor([[40_000.0, -9000, 0]]), "bias": torch.tensor([300_000.0])})
    torch.manual_seed(0)
    assert priced(module=trained).train().summary["val"]["r2"] > 0.98
    weights = str(priced(module=trained, max_steps=0).train().out / "weights.safetensors")
    assert priced(module=Skip(), weights=weights).train().summary["val"]["r2"] > 0.98
    assert priced(PRICES - 300_000, Skip(40_000), epochs=15).train().summary["val"]["r2"] > 0.98
    assert priced(module=Skip(), loss={"standardize": False}).train().summary["val"]["r2"] < 0


def test_train_honours_standardize_for_any_module(tmp_path):
    inputs, dataset = torch.tensor(INPUTS), TensorDataset(torch.tensor(INPUTS), torch.tensor(PRICES))
    settings = {"epochs": 20, "batch_size": 16, "optimizer": {"lr": 0.05}, "quiet": True}
    plain, skip = nn.Linear(3, 1), Skip()
    with pytest.raises(sluice.InputError, match=r"loss\.standardize"):
        sluice.train(skip, dataset, out=tmp_path / "skip", **settings)
    with pytest.warns(UserWarning, match="predicts standardized values"):
        sluice.train(skip, dataset, out=tmp_path / "skip", loss={"standardize": True}, **settings)
    with safe_open(tmp_path / "skip/weights.safetensors", "pt") as file:
        (mean,), (deviation,) = (json.loads(file.metadata()[key]) for key in ("label_mean", "label_deviation"))
    np.testing.assert_allclose(skip(inputs).detach()[:, 0] * deviation + mean, PRICES, 0.01)
    sluice.train(plain, dataset, out=tmp_path / "plain", loss={"standardize": True}, **settings)
    np.testing.assert_allclose(plain(inputs).detach()[:, 0], PRICES, 0.01)


def test_a_wild_label_that_edits_discard_does_not_set_the_scale(priced, tmp_path):
    (tmp_path / "edits.csv").write_text("sample,action\n7,discard\n")
    done = priced(np.where(np.arange(120) == 7, 1e12, PRICES).astype("float32"), epochs=12).train(
        "--set", "max_steps=0"
    )
    run("curate", done.out, "--edits", tmp_path / "edits.csv")
    assert 7 not in set(done.train("--resume").rows(split="val")["sample"])
    assert done.summary["val"]["r2"] > 0.95
