"""Runs a module in Python, to find what its graph would lose: hooks, Python's state and Python's random numbers."""

from __future__ import annotations

import contextlib
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from sluice.copies import copy_of
from sluice.errors import ExportError
from sluice.generators import as_generator
from sluice.inputs import Examples
from sluice.reachable import COLLECTIONS, reachable

SEED = 0x51C3  # none that a forward pass would set itself
ON_GRADIENTS = "which a graph loses; remove it. To hold back a gradient, use detach() or requires_grad_(False)"
DRAWS = "a graph would repeat one draw for ever; draw with torch.rand, and choose with torch.where"


def refuse_hooks(module: torch.nn.Module) -> None:
    """A layer's forward hooks are traced with it, and so are kept."""
    for kind in ("forward", "forward_pre", "backward", "backward_pre"):
        if getattr(torch.nn.modules.module, f"_global_{kind}_hooks"):
            raise ExportError(f"a {kind.replace('_', ' ')} hook is registered for all modules; remove it")
    for name, layer in module.named_modules():
        if layer._backward_hooks or layer._backward_pre_hooks:
            raise ExportError(f"{f'the layer {name}' if name else 'the module'} has a backward hook, {ON_GRADIENTS}")
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and (parameter._backward_hooks or parameter._post_accumulate_grad_hooks):
            raise ExportError(f"{name} has a hook on its gradient, {ON_GRADIENTS}")


class RefusedHooks(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        if func in (torch.Tensor.register_hook, torch.Tensor.register_post_accumulate_grad_hook):
            raise ExportError(f"the forward pass registers a hook on a gradient, {ON_GRADIENTS}")
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def refusing_new_generators() -> Iterator[None]:
    """One that is made in the pass leaves no state behind. But it is seeded through the module `random`."""
    calls = []

    def note(frame: FrameType, event: str, _argument: object) -> None:
        if event == "call" and frame.f_globals is vars(random):
            calls.append(frame.f_code.co_name)

    if sys.getprofile() is not None:  # a profiler cannot be put back
        yield
        return
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(None)
    if calls:
        raise ExportError(f"the forward pass draws random numbers outside of PyTorch, and {DRAWS}")


def refuse_lost_gradients(outputs: list[torch.Tensor], original: torch.nn.Module) -> None:
    names = {id(parameter): name for name, parameter in original.named_parameters()}
    waiting: list[Any] = [output.grad_fn for output in outputs]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [source for source, _ in node.next_functions]
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            function = type(node).__name__.removesuffix("Backward")
            raise ExportError(f"{function} has its own backward, which a graph loses; use built-in operators")
        if name := names.get(id(getattr(node, "variable", None))):
            raise ExportError(f"the forward pass reaches {name} through a variable outside of the module; use self")


def python_state(module: torch.nn.Module) -> dict[str, Any]:
    """By path. A generator's is in a tuple."""
    layers = {f"self.{name}" if name else "self": layer for name, layer in module.named_modules()}
    state: dict[str, Any] = {}
    for path, value in reachable({"Python's random": random, "numpy.random": np.random} | layers):
        if generator := as_generator(value):
            state[path] = (generator.state(),)
        elif isinstance(value, int | float | str | None | np.generic | itertools.count):
            state[path] = repr(value)
        elif isinstance(value, (*COLLECTIONS, set)):
            state[path] = len(value)
        elif isinstance(value, np.ndarray):
            state[path] = hash(value.tobytes())
        elif isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter):
            state[path] = value.detach().clone()
    return state


def are_alike(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, torch.Tensor) or not isinstance(theirs, torch.Tensor):
        return type(ours) is type(theirs) and ours == theirs
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    return ours.is_meta or torch.allclose(ours.to_dense(), theirs.to_dense(), rtol=1e-4, atol=1e-6, equal_nan=True)


def _tensors_in(result: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(result) if isinstance(leaf, torch.Tensor)]


def _seeded_pass(module: torch.nn.Module, examples: Examples) -> object:
    torch.default_generator.manual_seed(SEED)
    with RefusedHooks():
        result = examples.with_batch(examples.batch_size).call(module)  # on copies, which it may write to
    if torch.initial_seed() != SEED:
        raise ExportError("the forward pass seeds PyTorch's generator, which a graph loses; remove that")
    return result


def _after_another_batch(module: torch.nn.Module, examples: Examples) -> torch.nn.Module:
    """A copy that has seen one. Its weights and buffers are as before, since a graph keeps what is written there."""
    used = copy_of(module)
    _seeded_pass(used, examples.with_other_values())
    earlier = dict(module.named_parameters()) | dict(module.named_buffers())
    for name, tensor in (*used.named_parameters(), *used.named_buffers()):
        if name in earlier and tensor is not earlier[name] and tensor.shape == earlier[name].shape:
            tensor.data = earlier[name].detach().clone()
    return used


def try_module(module: torch.nn.Module, examples: Examples, original: torch.nn.Module) -> object:
    """The module's result, unless that or the module's state depends on an earlier pass. A cache does not."""
    fresh = copy_of(module)
    result = _seeded_pass(fresh, examples)
    state = python_state(fresh)
    used = _after_another_batch(module, examples)
    with refusing_new_generators():
        later_result = _seeded_pass(used, examples)
    later_state = python_state(used)
    for path in state | later_state:
        if not are_alike(state.get(path), later_state.get(path)):
            if isinstance(state.get(path), tuple):
                raise ExportError(f"the forward pass draws from {path}, and {DRAWS}")
            raise ExportError(
                f"the forward pass changes {path}, and a graph keeps no such state; remove that, or keep it in a "
                "buffer of a fixed shape (register_buffer)"
            )
    if not all(map(are_alike, _tensors_in(result), _tensors_in(later_result))):
        raise ExportError(
            "the module's result depends on earlier passes, or on state or random numbers outside of PyTorch, which a "
            "graph loses; keep state in buffers (register_buffer), and draw with torch.rand"
        )
    refuse_lost_gradients(_tensors_in(result), original)
    return result
