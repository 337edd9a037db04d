"""Traces a module in one mode, and finds out for which sizes that graph holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind
from torch.nn.modules.batchnorm import _BatchNorm

from sluice.batch_norm import TraceableBatchNorm
from sluice.copies import copy_of
from sluice.errors import ExportError
from sluice.inputs import ByPosition, Examples

UNLIMITED = 2**62
# Both ends belong to it.
Range = tuple[int, int]


def _outcome(compute: Callable[[], Sequence[torch.Tensor | None]]) -> Sequence[torch.Tensor | None] | None:
    """None if it fails. Each call draws the same random numbers."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        try:
            return compute()
        except Exception:
            return None


def _are_close(ours: torch.Tensor | None, theirs: torch.Tensor | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-3, atol=1e-4, equal_nan=True)


class Trace:
    def __init__(self, module: torch.nn.Module, examples: Examples) -> None:
        self.module = module
        self.examples = examples
        self.program = self.export()
        given = self.program.graph.find_nodes(op="placeholder")[-len(examples.tensors) :]
        self.shapes = [node.meta["val"].shape for node in given]
        if examples.batch_size > 1:
            for shape in self.shapes:
                least, most = self.range_of(shape[0])
                if least > 2 or most < 2**15:
                    raise ExportError(
                        f"the module's code depends on the batch size (it was traced for {least} to "
                        f"{'any' if most == UNLIMITED else most}); make it the same for any"
                    )

    def export(self) -> ExportedProgram:
        shapes: list[dict[int, object]] = [{} for _ in self.examples.tensors]
        for number, shape in enumerate(shapes):
            if self.examples.batch_size > 1:
                shape[0] = Dim.DYNAMIC
            if self.examples.may_vary(number):
                shape[1] = Dim.AUTO
        try:
            with TraceableBatchNorm():
                # On a copy, since what the pass keeps in attributes would be tracing's own tensors.
                traced = ByPosition(copy_of(self.module, shares_parameters=True), self.examples.names)
                return torch.export.export(traced, self.examples.tensors, dynamic_shapes=(tuple(shapes),))
        except Exception as error:
            mode = "training" if self.module.training else "evaluation"
            raise ExportError(f"torch.export cannot trace the module in {mode}, for any batch size: {error}") from error

    def range_of(self, size: int | torch.SymInt) -> Range:
        if isinstance(size, int):
            return size, size
        node: Any = size.node
        allowed = node.shape_env.bound_sympy(node.expr)
        return int(allowed.lower), int(min(allowed.upper, UNLIMITED))

    def holds_for(self, examples: Examples) -> bool | None:
        """Whether the graph computes what the module does. None if the module itself cannot take these."""
        state = self.program.state_dict | self.program.constants
        # A pass can write to a parameter only without its gradient.
        are_only_read = not any(
            str(user.target) in ("aten.detach.default", "wrap_with_set_grad_enabled")
            for node in self.program.graph.find_nodes(op="placeholder")
            if node.name in self.program.graph_signature.inputs_to_parameters
            for user in node.users
        )
        known = []
        for spec in self.program.graph_signature.input_specs:
            if spec.kind != InputKind.USER_INPUT:
                tensor = torch.as_tensor(state[str(spec.target)])
                known.append(tensor if spec.kind == InputKind.PARAMETER and are_only_read else tensor.clone())
        # Either may write to its inputs and buffers.
        twin = copy_of(self.module, shares_parameters=are_only_read)
        with TraceableBatchNorm():
            expected = _outcome(lambda: ByPosition(twin, examples.names)(*(x.clone() for x in examples.tensors)))
        if expected is None:
            return None
        found = _outcome(lambda: self.program.graph_module(*known, *(x.clone() for x in examples.tensors)))
        return found is not None and len(found) == len(expected) and all(map(_are_close, found, expected))

    def holds_for_one_sample(self) -> bool:
        """Batch norm is never trusted with one, since its running statistics can go wrong while its output is right."""
        has_batch_norm = any(isinstance(layer, _BatchNorm) for layer in self.module.modules())
        return not has_batch_norm and self.holds_for(self.examples.with_batch(1)) is True

    def lengths(self) -> dict[int, Range]:
        """The lengths that each input may have, by its number, unless it must be as long as its example."""
        ranges = {i: self.range_of(shape[1]) for i, shape in enumerate(self.shapes) if self.examples.may_vary(i)}
        ranges = {i: (least, most) for i, (least, most) in ranges.items() if least < most}
        if not ranges:
            return {}
        # A range says nothing of a condition such as an even length, so some are tried.
        for more in (-1, 1, 6):
            other = {
                i: min(max(self.examples.tensors[i].shape[1] + more, low), high) for i, (low, high) in ranges.items()
            }
            if self.holds_for(self.examples.with_lengths(other)) is False:
                raise ExportError(
                    f"the module's code depends on the length of its inputs: it takes another course for "
                    f"{max(other.values())} than for the example; make it the same for any"
                )
        # Tracing assumes that no length is 1.
        if self.holds_for(self.examples.with_lengths({i: 1 if low <= 2 else low for i, (low, _) in ranges.items()})):
            return {i: (1 if least <= 2 else least, most) for i, (least, most) in ranges.items()}
        return ranges
