"""Repeats a run in eager PyTorch."""

import numpy as np
import torch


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
