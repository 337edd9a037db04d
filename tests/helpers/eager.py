"""Repeats a run in eager PyTorch."""

import copy

import numpy as np
import torch

import sluice


def assert_losses_follow_pytorch(rows, module, losses_of, rate):
    """Trains `module` with SGD on the batches of `rows`, and on the run's random numbers. `losses_of` takes indices."""
    updater = torch.optim.SGD(module.parameters(), lr=rate)
    torch.manual_seed(0)
    for _, batch in rows.groupby("step"):
        losses = losses_of(batch["sample"].tolist())
        np.testing.assert_allclose(batch.loss, losses.detach(), rtol=1e-4, atol=1e-5)
        losses.mean().backward()
        updater.step()
        updater.zero_grad()


def assert_ends_like_the_plain_loop(
    model, dataset, out, loss=torch.nn.functional.cross_entropy, collate=None, plain=None, **options
):
    plain = plain or copy.deepcopy(model)
    optimizer = torch.optim.SGD(plain.parameters(), 0.05, 0.9)
    for _ in range(2):
        for inputs, labels in torch.utils.data.DataLoader(dataset, 8, collate_fn=collate):
            optimizer.zero_grad()
            loss(plain(**inputs) if isinstance(inputs, dict) else plain(inputs), labels).backward()
            optimizer.step()
    settings = {
        "epochs": 2,
        "batch_size": 8,
        "shuffle": False,
        "optimizer": {"name": "sgd", "lr": 0.05, "momentum": 0.9},
        "loss": {"standardize": False},
    }
    done = sluice.train(model, dataset, out=out, **settings, **options)
    weights = {name.replace("_orig_mod.", ""): value for name, value in model.state_dict().items()}
    torch.testing.assert_close(weights, plain.state_dict(), rtol=1e-4, atol=1e-5)
    return done
