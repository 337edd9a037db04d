"""Several labels for a sample: the loss, figures, predictions, suspects and edits."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn import metrics
from torch.nn import functional

from helpers import files
from helpers.edits import curate
from helpers.models import Mlp
from helpers.program import run, table

NAMES = np.array(["ant", "bee", "cat"])


@pytest.fixture
def tagged(job, tmp_path):
    def make(inputs, flags, data=None, **changes):
        entry = files.hdf5(tmp_path / "d.h5", inputs.astype("float32"), flags.astype("uint8"))
        entry |= {"task": "multi_label", "classes": NAMES.tolist()}
        return job(data={"train": entry, **(data or {})}, **changes)

    return make


def spelt(flags):
    return [";".join(NAMES[row.astype(bool)]) for row in flags]


@pytest.mark.parametrize("optimizations", [[], "all"])
@pytest.mark.parametrize("loss", [{}, {"label_smoothing": 0.2}, {"class_weights": "balanced"}])
def test_training_matches_pytorch(tagged, tmp_path, random, loss, optimizations):
    torch.manual_seed(0)
    module = Mlp(4, [8], 3)
    save_file(module.state_dict(), tmp_path / "start.safetensors")
    inputs, flags = random.normal(size=(30, 4)), random.random((30, 3)) < [0.2, 0.5, 0.7]
    settings = {"weights": str(tmp_path / "start.safetensors"), "optimizer": {"name": "sgd", "lr": 0.1}}
    done = tagged(inputs, flags, {"shuffle": False}, loss=loss, optimizations=optimizations, **settings).train()

    inputs, flags = torch.tensor(inputs).float(), torch.tensor(flags).float()
    weights = (1 - flags).sum(0) / flags.sum(0) if "class_weights" in loss else None
    smoothed = torch.lerp(flags, torch.tensor(0.5), loss.get("label_smoothing", 0))
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    for x, y in [*zip(inputs.split(8), smoothed.split(8))] * 2:
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(module(x), y, pos_weight=weights).backward()
        optimizer.step()
    trained = load_file(done.out / "weights.safetensors")
    torch.testing.assert_close(trained, dict(module.state_dict()), atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("ranks", [1, 2])
def test_figures_and_predictions_equal_scikit_learns(tagged, random, ranks):
    flags = random.random((200, 3)) < 0.4
    inputs = flags + random.normal(0, 0.6, flags.shape)
    done = tagged(inputs, flags, {"val": 0.37}, optimizer={"lr": 0.02}).train("--ranks", ranks)
    said = table("predict", done.out, "--probabilities", keep_default_na=False)
    truth, probabilities = flags[said["sample"]], said[[f"probability.{name}" for name in NAMES]].to_numpy()
    assert list(said.prediction) == spelt(probabilities > 0.5)
    expected = {
        "loss": said.loss.mean(),
        "accuracy": metrics.accuracy_score(truth, probabilities > 0.5),
        "f1": metrics.f1_score(truth, probabilities > 0.5, average="macro"),
        "micro_f1": metrics.f1_score(truth, probabilities > 0.5, average="micro"),
        "auc": metrics.roc_auc_score(truth, probabilities),
    }
    assert done.summary["val"] == pytest.approx(expected, rel=1e-6)


def test_flipped_labels_are_flagged_and_their_suggestions_can_be_taken(tagged, random):
    truth = random.random((600, 3)) < 0.4
    wrong = np.arange(0, 600, 20)
    flags = truth.copy()
    flags[wrong, wrong % 3] ^= True
    inputs = truth + random.normal(0, 0.1, truth.shape)
    changes = {"epochs": 8, "optimizer": {"lr": 0.01}, "signals": ["loss", "classification", "witness"]}
    done = tagged(inputs, flags, **changes).train()

    flagged = table("suspects", done.out, keep_default_na=False).query("flagged == 1").sort_values("sample")
    assert list(flagged["sample"]) == list(wrong)
    assert list(flagged.label) == spelt(flags[wrong])
    assert list(flagged.suggested) == spelt(truth[wrong])

    edits = pd.DataFrame({"sample": wrong, "action": "relabel", "value": flagged.suggested.to_numpy()})
    curate(done, edits.to_csv(index=False))
    rows = done.train("--resume", "--set", "epochs=9").rows().query("epoch == 8").sort_values("sample")
    np.testing.assert_array_equal(np.stack(rows.target), truth)


def test_a_list_of_classes_that_does_not_fit_the_rows_is_refused(tagged, random):
    done = tagged(random.normal(size=(9, 4)), random.random((9, 3)) < 0.5, signals=["loss", "classification"]).train()
    catalog = json.loads((done.out / "data.json").read_text())
    (done.out / "data.json").write_text(json.dumps(catalog | {"classes": [*NAMES, "dog"]}))
    assert "has 3 values in a row, not 4; restore" in run("suspects", done.out, status=2).stderr
