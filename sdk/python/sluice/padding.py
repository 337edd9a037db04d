"""Reads from a traced module how it wants its inputs padded. plugins/libraries/exported/padding.cpp pads them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Node

from sluice.errors import ExportError
from sluice.graph import Json
from sluice.inputs import Examples
from sluice.tracing import Trace

SAME_VALUES = {"view", "reshape", "unsqueeze", "expand", "slice", "transpose", "t", "permute", "contiguous", "to"}
HIDING = {"masked_fill", "masked_fill_", "bitwise_not", "logical_not"}


def with_mask(module: torch.nn.Module, examples: Examples) -> Examples:
    """Without a mask, a model of transformers attends to the padding. The host makes one if the data lacks it."""
    names = examples.names or ()
    is_of_transformers = hasattr(module, "config") and hasattr(module, "base_model")
    takes_mask = is_of_transformers and "attention_mask" in inspect.signature(module.forward).parameters
    if not takes_mask or "input_ids" not in names or "attention_mask" in names:
        return examples
    mask = torch.ones_like(examples.tensors[names.index("input_ids")])
    return Examples((*examples.tensors, mask), (*names, "attention_mask"))


def _family(node: Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _readers(node: Node) -> Iterator[Any]:
    """The nodes that compute with its values, looking through views, conversions and no_grad blocks."""
    user: Any
    for user in node.users:
        if _family(user) in SAME_VALUES:
            yield from _readers(user)
        elif _family(user) == "wrap_with_set_grad_enabled":
            _, block, *given = user.args
            graph = getattr(node.graph.owning_module, block.target).graph
            yield from _readers(graph.find_nodes(op="placeholder")[given.index(node)])
        else:
            yield user


def _hides(comparison: Node) -> bool:
    """Whether it makes a mask, as `tokens != pad` does, and `tokens == pad` once that is filled in or negated."""
    if _family(comparison) == "eq":
        return any(_family(reader) in HIDING for reader in _readers(comparison))
    return _family(comparison) == "ne"


def _padding_token(tokens: Node, name: str) -> int | None:
    """The one that the module masks, else its embedding's padding_idx. None for an input that is no tokens."""
    readers = list(_readers(tokens))
    lookups = [reader for reader in readers if _family(reader) == "embedding"]
    if not lookups:
        return None
    count = min(lookup.args[0].meta["val"].shape[0] for lookup in lookups)
    declared = {lookup.args[2] for lookup in lookups if len(lookup.args) > 2 and lookup.args[2] >= 0}
    masked = {reader.args[1] for reader in readers if _hides(reader) and isinstance(reader.args[1], int)}
    usable = {token for token in masked if 0 <= token < count}
    if masked and not usable:
        raise ExportError(
            f'the module takes {min(masked)} for the padding of "{name}", but has no embedding for it; give it a '
            f"padding token from 0 to {count - 1}, in transformers as config.pad_token_id"
        )
    token: int | None = min(usable & declared or usable or declared, default=None)
    return token


def _reads_from_the_end(trace: Trace) -> bool:
    """Whether it takes a text's vector from the last position, as XLNet does, and none from the first."""
    lengths = {str(shape[1]) for shape in trace.shapes if len(shape) > 1 and isinstance(shape[1], torch.SymInt)}
    places = set()
    for node in trace.program.graph.find_nodes(op="call_function", target=torch.ops.aten.select.int):
        source, dimension, place = node.args
        x = source.meta["val"]
        if x.dim() == 3 and x.is_floating_point() and str(x.shape[dimension]) in lengths:
            places.add(place)
    return places == {-1}


def describe_padding(trace: Trace, entries: list[Json]) -> None:
    """Add "padding" and "padding_side" to model.json's inputs that may vary, where the module has its own."""
    given = trace.program.graph.find_nodes(op="placeholder")[-len(entries) :]
    is_left = _reads_from_the_end(trace)
    for entry, node in zip(entries, given, strict=True):
        if "lengths" not in entry:
            continue
        if (token := _padding_token(node, entry["name"])) is not None:
            entry["padding"] = token
        if is_left:
            entry["padding_side"] = "left"
