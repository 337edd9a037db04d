"""What `train` finds out from a dataset's first items and from the exported module."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from sluice.errors import InputError
from sluice.inputs import ExampleInputs
from sluice.items import BadItem, as_array, is_picture, split_item, task_of

EXAMPLE_ITEMS = 3


@dataclass
class FirstItems:
    inputs: ExampleInputs
    label: Any
    unused: list[str]  # arrays that forward does not take

    @staticmethod
    def of(dataset: Any, module: torch.nn.Module) -> FirstItems:
        if not hasattr(dataset, "__len__") or not hasattr(dataset, "__getitem__") or len(dataset) == 0:
            raise InputError(f"train needs a map-style dataset with items, not this {type(dataset).__name__}")
        try:
            pairs = [split_item(dataset[index % len(dataset)]) for index in range(EXAMPLE_ITEMS)]
        except BadItem as problem:
            raise InputError(str(problem)) from None
        first, label = pairs[0]
        if label is None:
            raise InputError('the dataset\'s items have no label; give (input, label), or a dict with "label"')
        floats = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
        if not isinstance(first, Mapping):
            return FirstItems((_batch([given for given, _ in pairs], "input", floats, pads=False),), label, [])
        arrays = [name for name, value in first.items() if as_array(value) is not None]
        accepted = inspect.signature(module.forward).parameters
        names = [name for name in arrays if name in accepted]
        if not names and any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values()):
            names = arrays
        if not names:
            raise InputError(f"the items' arrays are {arrays}, but forward takes {list(accepted)}; give them its names")
        inputs = {name: _batch([given[name] for given, _ in pairs], name, floats, pads=True) for name in names}
        return FirstItems(inputs, label, [name for name in arrays if name not in names])

    def task(self, output_shape: list[int]) -> str:
        is_a_flag_for_each = len(output_shape) == 1 and output_shape[0] > 1 and self._label_shape() == output_shape
        task = task_of(self.label)
        return "multi_label" if task == "classification" and is_a_flag_for_each else task

    def classes(self, task: str, output_shape: list[int]) -> list[str] | None:
        """One for each of the model's outputs. None for labels that are names, which must all be read first."""
        if task == "regression" or isinstance(self.label, str):
            return None
        positions = self._label_shape()
        if task == "multi_label":
            count = int(np.prod(positions))
        elif output_shape == positions:  # one logit
            count = 2
        else:
            count = max(2, output_shape[0 if output_shape[1:] == positions else -1] if output_shape else 2)
        return [str(number) for number in range(count)]

    @property
    def has_plain_label(self) -> bool:
        return not self._label_shape()

    def _label_shape(self) -> list[int]:
        array = as_array(self.label)
        return [] if array is None or array.size == 1 else list(array.shape)


def _batch(values: list[Any], name: str, floats: torch.dtype, *, pads: bool) -> torch.Tensor:
    arrays = [as_array(value) for value in values]
    if any(array is None for array in arrays):
        raise InputError(
            f"an item's {name} is a {type(values[0]).__name__}; give a tensor, an array or a list of numbers"
        )
    tensors = [torch.from_numpy(np.array(array)) for array in arrays]
    if len({tensor.shape[1:] for tensor in tensors}) > 1 or (not pads and len({t.shape for t in tensors}) > 1):
        raise InputError(
            f"the items' {name}s have the shapes {[list(tensor.shape) for tensor in tensors]}; give them one size, or "
            "put them in dicts, whose arrays are padded along their first dimension"
        )
    batch = pad_sequence(tensors, batch_first=True) if tensors[0].dim() else torch.stack(tensors)
    if is_picture(values[0]):
        return (batch / 255).to(floats)
    return batch.to(floats) if batch.is_floating_point() else batch
