"""Turns assignments to a module's tensors, which torch.export drops, into writes, which it traces."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

DATA: Any = torch.Tensor.data


class TraceableData(TorchFunctionMode):
    """For `tensor.data`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        if func == DATA.__get__:
            return args[0].detach()
        if func == DATA.__set__:
            return args[0].detach().copy_(args[1].detach())
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def assignments_as_writes(module: torch.nn.Module) -> Iterator[None]:
    """A buffer that gets another shape is a cache, since the trial refuses any other."""
    buffers = [(layer, name, old) for layer in module.modules() for name, old in layer._buffers.items()]
    with TraceableData():
        yield
    for layer, name, old in buffers:
        new = layer._buffers.get(name)
        if old is not None and new is not None and new is not old and new.shape == old.shape:
            if new.is_floating_point() and not old.is_floating_point():
                raise TypeError(f"the buffer {name} holds {old.dtype} but is given {new.dtype}; register it so")
            layer._buffers[name] = old.copy_(new.detach())
