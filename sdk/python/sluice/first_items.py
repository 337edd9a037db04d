"""What `train` finds out from a dataset's first items and from the exported module."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from sluice.archive import aside
from sluice.copies import plain_copy_on_cpu, uncompiled
from sluice.errors import InputError
from sluice.inputs import ExampleInputs
from sluice.items import BadItem, as_array, as_label, probed_indices, split_item, task_of
from sluice.pictures import form_of, in_form, is_picture, pixels_of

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

        def batch(name: str | None) -> torch.Tensor:
            values = [given if name is None else given[name] for given, _ in pairs]
            if is_picture(values[0]):
                others = (given if name is None else given.get(name) for given in _probed_inputs(dataset))
                channels, _ = form_of([*values, *others])
                values = [in_form(pixels_of(value), channels, True) for value in values]
            return _batch(values, name or "input", floats, pads=name is not None)

        if not isinstance(first, Mapping):
            return FirstItems((batch(None),), label, [])
        arrays = [name for name, value in first.items() if as_array(value) is not None]
        accepted = inspect.signature(uncompiled(module).forward).parameters
        names = [name for name in arrays if name in accepted]
        if names != arrays and any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values()):
            used = _used_inputs(module, {name: functools.partial(batch, name) for name in arrays})
            names = [name for name in arrays if name in accepted or name in used] or arrays
        if not names:
            raise InputError(f"the items' arrays are {arrays}, but forward takes {list(accepted)}; give them its names")
        return FirstItems({name: batch(name) for name in names}, label, [name for name in arrays if name not in names])

    def task(self, output_shape: list[int], classes: list[str] | None) -> str:
        task, shape = task_of(self.label, classes), self._label_shape()
        has_several_outputs = len(output_shape) == 1 and output_shape[0] > 1
        if has_several_outputs and not shape:
            return "classification"
        return "multi_label" if task == "classification" and has_several_outputs and shape == output_shape else task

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

    def _label_shape(self) -> list[int]:
        array = as_label(self.label)
        return [] if array is None or array.size == 1 else list(array.shape)


def _probed_inputs(dataset: Any) -> list[Any]:
    """Without those that fail, which the run itself reports."""
    inputs = []
    for index in probed_indices(len(dataset)):
        with contextlib.suppress(Exception):
            inputs.append(split_item(dataset[index])[0])
    return inputs


class _Operands(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        self.ids.update(map(id, pytree.tree_leaves((args, kwargs))))
        return func(*args, **(kwargs or {}))


def _used_inputs(module: torch.nn.Module, makers: Mapping[str, Callable[[], torch.Tensor]]) -> list[str]:
    """A forward with **kwargs takes any name, but it may use a mask and not a row's number."""
    inputs = {}
    for name, make in makers.items():
        with contextlib.suppress(InputError):  # it cannot be put in a batch
            inputs[name] = make()
    with aside():
        copied = plain_copy_on_cpu(module)
        while True:
            with _Operands() as operands:
                try:
                    copied(**inputs)
                    return [name for name, tensor in inputs.items() if id(tensor) in operands.ids]
                except TypeError as error:  # it passes them on to a function that lacks one
                    refused = [name for name in inputs if f"unexpected keyword argument '{name}'" in str(error)]
                    if not refused:
                        raise
                    del inputs[refused[0]]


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
    return batch.to(floats) if batch.is_floating_point() else batch
