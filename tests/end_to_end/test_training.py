"""The trainer's arithmetic, against Python PyTorch from the same weights and batches."""

import math
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy

from helpers import fashion, files
from helpers.models import Cnn, Mlp
from helpers.program import PROGRAM, SAME_BITS, Job, run, table

MODELS = {
    "mlp": ({"plugin": "mlp", "hidden": [24, 12]}, lambda: Mlp(144, [24, 12], 5)),
    "cnn": ({"plugin": "cnn", "channels": [4, 6], "hidden": [12]}, lambda: Cnn(12, [4, 6], [12], 5)),
}
# With Adam's usual eps, the rounding noise in a gradient that should be zero (a bias before batch norm) is blown up.
OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"lr": 0.05}),
    "adam": (torch.optim.Adam, {"lr": 0.003, "eps": 1e-3}),
    "adamw": (torch.optim.AdamW, {"lr": 0.003, "eps": 1e-3}),
}


@pytest.fixture
def twins(job, tmp_path, random):
    """A job, the same model in PyTorch, and their 38 samples."""

    def make(model, data=None, **changes):
        torch.manual_seed(0)
        entry, build = MODELS[model]
        module = build()
        save_file(module.state_dict(), tmp_path / "start.safetensors")
        images, labels = random.integers(0, 256, (38, 1, 12, 12), "uint8"), np.arange(38) % 5
        data = {"train": files.hdf5(tmp_path / "data.h5", images, labels), **(data or {})}
        made = job(model=entry, data=data, weights=str(tmp_path / "start.safetensors"), **changes)
        return made, module, torch.tensor(images) / 255, torch.tensor(labels)

    return make


def assert_weights_match(job, module):
    torch.testing.assert_close(
        load_file(job.out / "weights.safetensors"), dict(module.state_dict()), atol=2e-5, rtol=1e-4
    )


@pytest.mark.every_libtorch
@pytest.mark.parametrize("optimizations", [[], "all"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("model", MODELS)
def test_outputs_gradients_and_twenty_losses_match_pytorch(twins, model, optimizer, optimizations):
    kind, options = OPTIMIZERS[optimizer]
    witness = {"plugin": "witness", "columns": ["logits"]}
    job, module, x, y = twins(
        model,
        epochs=4,
        optimizer={"name": optimizer, **options},
        signals=["loss", witness],
        optimizations=optimizations,
    )
    rows, metrics = job.train().rows(), job.rows("metrics")
    assert metrics.step.tolist() == list(range(20))
    updater = kind(module.parameters(), **options)
    for step, batch in rows.groupby("step"):
        chosen = batch["sample"].tolist()
        logits = module(x[chosen])
        losses = cross_entropy(logits, y[chosen], reduction="none")
        losses.mean().backward()
        np.testing.assert_allclose(np.stack(batch.logits), logits.detach(), atol=2e-5 if step else 1e-6)
        np.testing.assert_allclose(batch.loss, losses.detach(), rtol=2e-5)
        assert metrics.loss[step] == pytest.approx(losses.mean().item(), rel=1e-5)
        for name, parameter in module.named_parameters() if step == 0 else ():
            ours = np.fromfile(job.out / f"{name}.gradient", np.float32)
            np.testing.assert_allclose(ours, parameter.grad.flatten(), atol=5e-7, rtol=1e-4, err_msg=name)
        updater.step()
        updater.zero_grad()
    assert_weights_match(job, module)


@pytest.mark.parametrize("schedule", ["cosine", "step"])
def test_schedules_clipping_momentum_decay_and_ragged_accumulation_match_pytorch(twins, schedule):
    options = {"lr": 0.1, "momentum": 0.9, "nesterov": schedule == "step", "weight_decay": 0.01}
    plan = {"warmup_steps": 3, "min_lr": 0.01} if schedule == "cosine" else {"every_epochs": 2, "gamma": 0.5}
    job, module, x, y = twins(
        "mlp",
        epochs=5,
        accumulate=2,
        clip_norm=0.1,
        optimizer={"name": "sgd", **options},
        schedule={"name": schedule, **plan},
    )
    updater = torch.optim.SGD(module.parameters(), **options)
    rates = torch.optim.lr_scheduler
    if schedule == "cosine":
        parts = [rates.LinearLR(updater, 1 / 3, total_iters=2), rates.CosineAnnealingLR(updater, 12, 0.01)]
        scheduler = rates.SequentialLR(updater, parts, [3])
    else:
        scheduler = rates.StepLR(updater, 6, 0.5)
    steps, metrics = job.train().rows().groupby("step"), job.rows("metrics")
    assert steps.size().tolist() == [16, 16, 6] * 5
    for step, batch in steps:
        assert metrics.lr[step] == pytest.approx(scheduler.get_last_lr()[0])
        cross_entropy(module(x[batch["sample"].tolist()]), y[batch["sample"].tolist()]).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        updater.step()
        updater.zero_grad()
        scheduler.step()
    assert_weights_match(job, module)


def test_signals_and_validation_match_values_worked_out_from_the_logits(twins):
    signals = ["loss", "classification", {"plugin": "witness", "columns": ["logits"]}]
    job, module, x, y = twins("cnn", data={"val": 0.3}, signals=signals)
    rows = job.train().rows()
    logits, labels = torch.tensor(np.stack(rows.logits)), y[rows["sample"].tolist()]
    own = torch.nn.functional.one_hot(labels, 5)
    probabilities, others = logits.softmax(1), logits.masked_fill(own == 1, -math.inf)
    rivals = others.topk(2).indices
    expected = {
        "label": labels,
        "prediction": logits.argmax(1),
        "confidence": probabilities[own == 1],
        "margin": logits[own == 1] - others.amax(1),
        "el2n": (probabilities - own).norm(dim=1),
        "rival": rivals[:, 0],
        "second_rival": rivals[:, 1],
        "rival_confidence": probabilities.gather(1, rivals)[:, 0],
        "second_rival_confidence": probabilities.gather(1, rivals)[:, 1],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(rows[name], values, atol=1e-6, err_msg=name)

    held_out = job.rows(split="val").query("epoch == 1")["sample"].tolist()
    assert sorted(held_out + rows.query("epoch == 1")["sample"].tolist()) == list(range(38))
    module.load_state_dict(load_file(job.out / "weights.safetensors"))
    answers = module.eval()(x[held_out])
    assert job.summary["val"]["loss"] == pytest.approx(cross_entropy(answers, y[held_out]).item(), rel=1e-5)
    assert job.summary["val"]["accuracy"] == (answers.argmax(1) == y[held_out]).sum().item() / 11
    predicted = table("predict", "--trust", job.out)
    assert predicted["sample"].tolist() == held_out
    assert predicted.prediction.tolist() == answers.argmax(1).tolist()


def test_observer_and_gradient_norm_match_pytorch_and_can_be_sampled(twins):
    signals = ["loss", "observer", {"plugin": "gradient_norm", "every": 3}]
    job, module, x, y = twins("mlp", signals=signals, optimizer={"name": "sgd", "lr": 0.1})
    metrics = job.train().rows("metrics")
    observer = torch.ao.quantization.MinMaxObserver(dtype=torch.qint8)
    module.layers[1].register_forward_hook(lambda _layer, _inputs, output: observer(output))
    updater = torch.optim.SGD(module.parameters(), lr=0.1)
    for step, batch in job.rows().groupby("step"):
        cross_entropy(module(x[batch["sample"].tolist()]), y[batch["sample"].tolist()]).backward()
        scale, zero_point = observer.calculate_qparams()
        for name, value in {
            "min": observer.min_val,
            "max": observer.max_val,
            "scale": scale,
            "zero_point": zero_point,
        }.items():
            assert metrics[f"observer.layers.1.{name}"][step] == pytest.approx(value.item(), rel=1e-5)
        norm = torch.cat([p.grad.flatten() for p in module.layers[0].parameters()]).norm().item()
        assert metrics["gradient_norm.layers.0"][step] == pytest.approx(
            math.nan if step % 3 else norm, rel=1e-5, nan_ok=True
        )
        updater.step()
        updater.zero_grad()


@pytest.mark.uninstrumented
@pytest.mark.parametrize(("model", "epochs", "accuracy"), [("mlp", 10, 0.87), ("cnn", 5, 0.905)])
def test_the_reference_models_learn_fashion_mnist_with_one_row_per_sample_per_epoch(tmp_path, model, epochs, accuracy):
    job = Job(tmp_path, fashion.reference_config(model)).train("--enable", "all", env=SAME_BITS)
    assert job.summary["val"]["accuracy"] >= accuracy
    with h5py.File(job.out / "signals.h5") as file:
        rows = file["samples/train"]
        assert {len(column) for column in rows.values()} == {60000 * epochs}
        assert np.array_equal(np.sort(rows["epoch"][()] * 60000 + rows["index"][()]), np.arange(60000 * epochs))


def test_the_same_seed_and_the_stored_config_give_the_same_bytes(job):
    first = job(model="cnn", optimizations="all", threads=2).train()
    run("train", first.out / "config.json", "--out", first.folder / "again")
    for name in ("signals.h5", "weights.safetensors"):
        assert (first.out / name).read_bytes() == (first.folder / "again" / name).read_bytes()
    assert first.rows()["sample"].tolist() != job(seed=1).train().rows()["sample"].tolist()


def test_early_stopping_keeps_the_best_weights(twins):
    job, *_ = twins("mlp", data={"val": 0.4}, epochs=60, early_stopping={"patience": 3}, optimizer={"lr": 0.02})
    losses = job.train().rows("metrics", "val").loss
    assert len(losses) == losses.argmin() + 4 < 60
    assert table("predict", job.out).loss.mean() == pytest.approx(losses.min(), rel=1e-5)
    assert table("predict", job.out, "--weights", "last").loss.mean() == pytest.approx(losses.iloc[-1], rel=1e-5)


def test_a_step_limit_ends_the_run_in_mid_epoch(job):
    limited = job(max_steps=3, data={"val": 0.2}).train()
    assert (limited.summary["steps"], len(limited.rows()), len(limited.rows(split="val"))) == (3, 24, 10)


@pytest.mark.parametrize("optimizations", [[], "all"])
def test_a_last_batch_of_one_uses_batch_norms_running_statistics(job, optimizations):
    nine = {"plugin": "synthetic", "count": 9, "shape": [1, 2, 2]}
    model = {"plugin": "unet", "channels": [2, 2]}
    done = job(
        model=model, data={"train": nine | {"task": "segmentation"}, "batch_size": 4}, optimizations=optimizations
    ).train()
    assert np.isfinite(done.rows().loss).sum() == 18
    assert [done.weights[f"down.{level}.norm1.num_batches_tracked"] for level in (0, 1)] == [6, 4]


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(job):
    slow = job(data={"train": {"plugin": "scripted", "busy_microseconds": 3000}})
    assert "epoch 2/2" in slow.train().log
    assert "\x1b" not in slow.log
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "train", slow.config, "--out", slow.folder / "again"], stderr=theirs, check=True)
    shown = os.read(ours, 65536).decode()
    assert all(part in shown for part in ("[=", "loss", "samples/s", "left", "\r"))
