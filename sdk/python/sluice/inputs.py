"""A module's example inputs: how it is called with them, and the same examples at other sizes."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch.utils import _pytree as pytree

from sluice.assignments import assignments_as_writes
from sluice.errors import ExportError

MAX_INPUTS = 7
TARGETS = "targets"
ExampleInputs = Sequence[torch.Tensor] | Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Examples:
    tensors: tuple[torch.Tensor, ...]
    names: tuple[str, ...] | None  # None if they are passed by position

    @staticmethod
    def of(given: ExampleInputs) -> Examples:
        if isinstance(given, Mapping):
            examples = Examples(tuple(given.values()), tuple(given))
            if not 1 <= len(given.keys() - {TARGETS}) <= MAX_INPUTS:
                raise ExportError(f'example_inputs must have 1 to {MAX_INPUTS} inputs, besides "{TARGETS}"')
        elif isinstance(given, tuple | list) and len(given) in (1, 2):
            examples = Examples(tuple(given), None)
        else:
            raise ExportError(
                "example_inputs must be a tuple: (inputs,), or (inputs, targets) if the module has a loss; "
                "or a dict of named inputs"
            )
        if not all(isinstance(x, torch.Tensor) and x.dim() > 0 and len(x) > 0 for x in examples.tensors):
            raise ExportError("each example input must be a tensor whose first dimension is the batch")
        return examples

    @property
    def has_targets(self) -> bool:
        return len(self.tensors) == 2 if self.names is None else TARGETS in self.names

    @property
    def batch_size(self) -> int:
        return len(self.tensors[0])

    def may_vary(self, number: int) -> bool:
        """Whether to try to trace that input for any length."""
        return self.names is not None and self.names[number] != TARGETS and self.tensors[number].dim() > 1

    def with_batch(self, size: int) -> Examples:
        return replace(self, tensors=tuple(_repeated(x.detach().cpu(), 0, size) for x in self.tensors))

    def with_lengths(self, lengths: Mapping[int, int]) -> Examples:
        """`lengths` has the new length of some of the inputs, by their numbers."""
        return replace(
            self, tensors=tuple(_repeated(x, 1, lengths[i]) if i in lengths else x for i, x in enumerate(self.tensors))
        )

    def with_other_values(self) -> Examples:
        """As far as they stay valid: fractions stay fractions, and whole numbers only change places."""
        return replace(
            self, tensors=tuple(x / 2 + 0.25 if x.is_floating_point() else x.roll(1, 0) for x in self.tensors)
        )

    def check_names(self, module: torch.nn.Module) -> None:
        if self.names is not None:
            try:
                inspect.signature(module.forward).bind(**dict.fromkeys(self.names))
            except TypeError as error:
                raise ExportError(f"the keys of example_inputs must name forward's arguments: {error}") from None

    def call(self, module: torch.nn.Module) -> object:
        if self.names is None:
            return module(*self.tensors)
        return module(**dict(zip(self.names, self.tensors, strict=True)))


def _repeated(x: torch.Tensor, dimension: int, size: int) -> torch.Tensor:
    return x.index_select(dimension, torch.arange(size) % x.shape[dimension])


class ByPosition(torch.nn.Module):
    """What is traced, so that the graph has the inputs in the examples' order. It returns a flat list."""

    PREFIX = "module."

    def __init__(self, module: torch.nn.Module, names: tuple[str, ...] | None) -> None:
        super().__init__()
        self.module = module
        self.names = names

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor | None]:
        with assignments_as_writes(self.module):
            leaves = pytree.tree_leaves(Examples(tensors, self.names).call(self.module))
        return [leaf if isinstance(leaf, torch.Tensor) else None for leaf in leaves]
