"""Loss settings, parameter groups, schedules and splits, against PyTorch and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional

from helpers import files
from helpers.models import Mlp
from helpers.program import table

LABELS = np.array([0, 0, 0, 1, 0, 2, 0, 1] * 4)[:30]
SGD = {"name": "sgd", "lr": 0.1}


@pytest.fixture
def twins(job, tmp_path, random):
    """A job that takes 30 samples in order, the same model in PyTorch, and the samples."""

    def make(labels=LABELS, outputs=3, data=None, **changes):
        torch.manual_seed(0)
        module = Mlp(4, [8], outputs)
        save_file(module.state_dict(), tmp_path / "start.safetensors")
        inputs = random.normal(size=(30, 4)).astype("float32")
        data = {"train": files.hdf5(tmp_path / "d.h5", inputs, labels), "shuffle": False, **(data or {})}
        made = job(**{"data": data, "weights": str(tmp_path / "start.safetensors"), "optimizer": SGD, **changes})
        return made, module, torch.tensor(inputs), torch.tensor(labels)

    return make


def follow(job, module, inputs, labels, loss, optimizer=None, schedule=None):
    """Trains for the job's two epochs, 8 samples a step, and compares the weights."""
    optimizer = optimizer or torch.optim.SGD(module.parameters(), 0.1)
    for x, y in [*zip(inputs.split(8), labels.split(8), strict=True)] * 2:
        optimizer.zero_grad()
        loss(module(x), y).backward()
        optimizer.step()
        if schedule:
            schedule.step()
    torch.testing.assert_close(
        load_file(job.out / "weights.safetensors"), dict(module.state_dict()), atol=1e-6, rtol=1e-5
    )


@pytest.mark.parametrize(("batch_size", "accumulate", "ranks"), [(8, 1, 1), (4, 2, 1), (4, 1, 2)])
@pytest.mark.parametrize(
    ("smoothing", "given", "weights"),
    [
        (0.1, None, None),
        (0, "balanced", compute_class_weight("balanced", classes=np.arange(3), y=LABELS)),
        (0.2, {"2": 5}, [1, 1, 5]),
    ],
)
def test_smoothing_and_class_weights_match_pytorch(twins, smoothing, given, weights, batch_size, accumulate, ranks):
    loss = {"label_smoothing": smoothing, "class_weights": given}
    done, *rest = twins(loss=loss, data={"batch_size": batch_size}, accumulate=accumulate, optimizations="all")
    weights = None if weights is None else torch.tensor(weights, dtype=torch.float32)
    done.train("--ranks", ranks)
    follow(done, *rest, lambda out, y: functional.cross_entropy(out, y, weights, label_smoothing=smoothing))


def test_groups_and_a_linear_schedule_match_pytorch(twins):
    groups = [{"match": "*.bias", "weight_decay": 0}, {"match": "layers.1", "lr": 0.03}]
    optimizer = {"name": "adamw", "lr": 0.01, "weight_decay": 0.5, "groups": groups}
    done, module, *samples = twins(optimizer=optimizer, schedule={"name": "linear", "warmup_steps": 2})
    first, second = module.layers
    own = [
        {"params": [first.bias, second.bias], "weight_decay": 0},
        {"params": [second.weight], "lr": 0.03},
        {"params": [first.weight]},
    ]
    theirs = torch.optim.AdamW(own, 0.01, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.LambdaLR(theirs, lambda step: (step + 1) / 2 if step < 2 else (8 - step) / 6)
    follow(done.train(), module, *samples, functional.cross_entropy, theirs, schedule)


def test_a_standardized_label_matches_pytorch_and_is_shown_in_its_own_units(twins, random):
    prices = random.normal(250000, 40000, (30, 1)).astype("float32")
    done, module, inputs, labels = twins(prices, 1, loss={"standardize": True}, signals=["loss", "regression"])
    mean, deviation = prices.mean(dtype="float64"), prices.std(dtype="float64")
    follow(done.train(), module, inputs, labels, lambda out, y: functional.mse_loss(out, (y - mean) / deviation))
    rows = done.rows()
    np.testing.assert_array_equal(rows.label, prices[rows["sample"], 0])
    np.testing.assert_allclose(rows.loss, (rows.label - rows.prediction) ** 2, rtol=1e-5)
    np.testing.assert_allclose(
        table("predict", done.out).prediction, module(inputs).detach()[:, 0] * deviation + mean, rtol=1e-5
    )
    with safe_open(done.out / "weights.safetensors", "pt") as file:
        assert json.loads(file.metadata()["label_mean"]) == pytest.approx([mean])


def test_huber_matches_pytorch_and_shapes_only_the_update(twins, random):
    prices = random.normal(250, 40, (30, 1)).astype("float32")
    loss = {"standardize": True, "huber": 0.5}
    done, *rest = twins(prices, 1, loss=loss, signals=["loss", "regression"], optimizations="all")
    follow(
        done.train(), *rest, lambda out, y: functional.huber_loss(out, (y - prices.mean()) / prices.std(), delta=0.5)
    )
    rows = done.rows()
    np.testing.assert_allclose(rows.loss, (rows.label - rows.prediction) ** 2, rtol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": {"label_smoothing": 0.1, "class_weights": "balanced"}, "schedule": "linear"},
        {
            "optimizer": {"groups": [{"match": "*.bias", "lr": 0.1}]},
            "data": {"val": {"fraction": 0.3, "stratified": True}},
        },
        {"labels": np.linspace(1e5, 2e5, 30, dtype="float32"), "outputs": 1, "loss": {"standardize": True}},
    ],
)
def test_resume_is_exact_with_each_setting(twins, job, changes):
    whole = twins(**changes)[0].train()
    job(**json.loads(whole.config.read_text())).train("--set", "max_steps=3").train("--resume").assert_same_as(whole)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"loss": {"standardize": True}}, "loss.standardize: does not apply to classification"),
        ({"loss": {"huber": 1}}, "loss.huber: counts in deviations of the labels; set loss.standardize too"),
        ({"loss": {"class_weights": [1, 2]}}, "give one for each of the 4 classes"),
        ({"loss": {"class_weights": {"cat": 2}}}, 'unknown class "cat"'),
        ({"loss": {"class_weights": "even"}}, 'expected "balanced"'),
        ({"optimizer": {"groups": [{"match": "head.*"}]}}, 'groups.0.match: "head.*" matches no trainable parameter'),
        ({"optimizer": {"groups": [{"match": "*", "rate": 1}]}}, "optimizer.groups.0.rate: unknown key"),
        ({"data": {"val": {"fraction": 0.2, "group": "patient"}}}, 'has no column "patient"'),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(job, changes, says):
    assert says in job(**changes).refusal()


@pytest.mark.parametrize("change", ["data.batch_size=2", "data.batch_size=20", "accumulate=3"])
@pytest.mark.parametrize("stop", [21, 24])
def test_a_cosine_goes_on_from_where_it_was_when_epochs_get_another_length(job, change, stop):
    settings = {"epochs": 8, "schedule": {"name": "cosine", "warmup_steps": 2}, "optimizer": {"lr": 1e-2}}
    rates = job(**settings).train("--set", f"max_steps={stop}").train("--resume", "--set", change).rows("metrics").lr
    assert rates[stop] == pytest.approx(1e-2 * (1 + np.cos(np.pi * (stop - 2) / 54)) / 2)
    assert rates[2:].is_monotonic_decreasing
    assert rates.iloc[-1] < 2e-4


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_gradient_is_the_mean_over_the_samples_that_could_be_read(job, tmp_path, ranks):
    def weights(name, unreadable):
        (tmp_path / name).write_text("x,y\n" + "-1,a\n1,b\n" * 2 + "-1,\n1,\n" * unreadable)
        data = {
            "train": {"plugin": "csv", "path": str(tmp_path / name), "label": "y"},
            "unreadable": "skip",
            "shuffle": False,
        }
        return job(data=data | {"batch_size": 8 // ranks}, optimizer=SGD).train("--ranks", ranks).weights

    torch.testing.assert_close(weights("some.csv", 2), weights("all.csv", 0))


@pytest.fixture
def visits(job, tmp_path, random):
    """Splits a table in which one class is rare, and each patient has several rows."""
    patients = random.integers(0, 120, 600)
    frame = pd.DataFrame(
        {"x": random.normal(size=600), "patient": patients, "y": np.where(patients % 10, "well", "ill")}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)

    def split(**val):
        train = {"plugin": "csv", "path": str(tmp_path / "t.csv"), "label": "y", "ignore": ["patient"]}
        done = job(epochs=1, data={"train": train, "val": {"fraction": 0.25, **val}}).train()
        return frame, *(frame.loc[done.rows(split=name)["sample"]] for name in ("train", "val"))

    return split


@pytest.mark.parametrize("seed", range(3))
def test_a_stratified_split_holds_out_the_same_part_of_each_class(visits, seed):
    frame, train, val = visits(stratified=True, seed=seed)
    assert (len(train), len(val)) == (450, 150)
    assert (abs(val.y.value_counts() - frame.y.value_counts() / 4) < 1).all()


@pytest.mark.parametrize("stratified", [False, True])
def test_a_group_stays_on_one_side(visits, stratified):
    frame, train, val = visits(group="patient", stratified=stratified)
    assert not set(train.patient) & set(val.patient)
    assert len(train) + len(val) == 600
    assert abs(len(val) - 150) <= 5
    assert not stratified or abs((val.y == "ill").sum() - (frame.y == "ill").sum() / 4) <= 3
