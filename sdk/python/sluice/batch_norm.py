"""Rewrites the two uses of batch norm that torch.export cannot trace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode


class CumulativeAverage(float):
    """Stands in for `momentum=None`, for which the layer would read its count of batches as a Python number."""

    layer: _BatchNorm

    @property
    def batches(self) -> torch.Tensor:
        """Looked up at each use, since tracing gives the layer other buffers."""
        return self.layer.get_buffer("num_batches_tracked")


def mark_cumulative_averages(module: torch.nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, _BatchNorm) and layer.momentum is None:
            marker = CumulativeAverage()
            marker.layer = layer
            layer.momentum = marker


def batch_norm(
    x: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    **settings: Any,  # those of torch.nn.functional.batch_norm
) -> torch.Tensor:
    weight, bias, training, momentum, eps = (settings[key] for key in ("weight", "bias", "training", "momentum", "eps"))

    def normalize(mean: torch.Tensor | None, variance: torch.Tensor | None, rate: float) -> torch.Tensor:
        return torch.batch_norm(x, weight, bias, mean, variance, training, rate, eps, False)

    if running_mean is None or running_var is None:
        return normalize(None, None, float(momentum))
    # One value for each channel has no variance, so the running statistics serve, and that batch does not count.
    if training and isinstance(x.numel(), int) and x.numel() == x.shape[1]:
        training = False
        if isinstance(momentum, CumulativeAverage):
            momentum.batches.sub_(1)
    if not training or not isinstance(momentum, CumulativeAverage):
        return normalize(running_mean, running_var, float(momentum))
    mean, variance = torch.zeros_like(running_mean), torch.ones_like(running_var)
    result = normalize(mean, variance, 1.0)  # which leaves this batch's own statistics in them
    running_mean.add_((mean - running_mean) / momentum.batches)
    running_var.add_((variance - running_var) / momentum.batches)
    return result


class TraceableBatchNorm(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        chosen = batch_norm if func is torch.nn.functional.batch_norm else func
        return chosen(*args, **(kwargs or {}))
