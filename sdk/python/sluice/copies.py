"""Copies of a module, so that exporting leaves the user's own as it was."""

from __future__ import annotations

import copy
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch._dynamo import OptimizedModule

from sluice.reachable import variables_of

SHARED = "_is_shared_among_copies"


def uncompiled(module: torch.nn.Module) -> torch.nn.Module:
    """What torch.compile has wrapped."""
    return uncompiled(module._orig_mod) if isinstance(module, OptimizedModule) else module


def share_among_copies(parameter: torch.Tensor) -> None:
    """For one that no pass writes to. A large model's copies would not fit into memory."""
    vars(parameter)[SHARED] = True


def copy_of(module: torch.nn.Module, *, shares_parameters: bool = False) -> torch.nn.Module:
    """A deep copy. Unlike in deepcopy's, a lambda or a hook that refers to the module then refers to the copy."""
    copies: dict[int, Any] = {id(own): own for own in module.parameters() if shares_parameters or SHARED in vars(own)}
    closures = []
    held = [
        value
        for layer in module.modules()
        for values in (vars(layer), layer._forward_hooks, layer._forward_pre_hooks)
        for value in values.values()
    ]
    while held:
        value = held.pop()
        if isinstance(value, torch.Tensor) and not value.is_leaf:  # as weight_norm leaves one
            copies[id(value)] = value.detach().clone()
        elif isinstance(value, FunctionType) and value.__closure__ and id(value) not in copies:
            cells = tuple(CellType() for _ in value.__closure__)
            twin = copies[id(value)] = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
            twin.__kwdefaults__ = value.__kwdefaults__
            vars(twin).update(vars(value))
            closures.append((value, dict(zip(value.__code__.co_freevars, cells, strict=True))))
            held += [inner for _, inner in variables_of(value)]
    copied = copy.deepcopy(module, copies)
    for function, cells_by_name in closures:
        for name, value in variables_of(function):
            belongs = id(value.__self__ if isinstance(value, MethodType) else value) in copies
            cells_by_name[name].cell_contents = copy.deepcopy(value, copies) if belongs else value
    return copied


def plain_copy_on_cpu(module: torch.nn.Module) -> torch.nn.Module:
    copied = copy_of(uncompiled(module)).cpu()
    for layer in list(copied.modules()):
        layer._modules.update({name: uncompiled(child) for name, child in layer._modules.items() if child is not None})
        if isinstance(layer, torch.nn.DataParallel):
            layer.device_ids = []  # so that it only calls its module
    return copied
