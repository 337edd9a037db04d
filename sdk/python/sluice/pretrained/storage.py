"""Keeps weights that never change in the 16 bits that they were stored in. The graph widens them for each use."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import torch

from sluice.archive import Archive
from sluice.graph import Json, dtype_name


def narrowed(values: torch.Tensor) -> torch.Tensor | None:
    """A matrix in the type that holds its very values in half the bytes, if there is one."""
    if values.dtype != torch.float32 or values.dim() != 2:
        return None
    narrow = (values.detach().to(dtype) for dtype in (torch.bfloat16, torch.float16))
    return next((each for each in narrow if torch.equal(each.float(), values)), None)


def renumbered(argument: Json, number_for: Callable[[int], int]) -> Json:
    if isinstance(argument, list):
        return [renumbered(item, number_for) for item in argument]
    return {"value": number_for(argument["value"])} if isinstance(argument, dict) and "value" in argument else argument


def widen_at_each_use(graph: Json, given: int, narrow: set[int]) -> None:
    """`given` is the number of values that come before the graph's nodes."""
    nodes: list[Json] = []
    numbers = list(range(given))

    def add(node: Json) -> int:
        nodes.append(node)
        return given + len(nodes) - 1

    def widened(number: int) -> int:
        return add({"op": "aten::to.dtype", "args": [{"value": number}, {"dtype": "float32"}]})

    def read(number: int) -> int:
        return widened(number) if number in narrow else numbers[number]

    for node in graph["nodes"]:
        if node["op"] == "aten::embedding" and node["args"][0]["value"] in narrow:  # only the rows that it looks up
            numbers.append(widened(add(node | {"args": renumbered(node["args"], numbers.__getitem__)})))
            if "layer" in nodes[-2]:
                nodes[-1]["layer"] = nodes[-2].pop("layer")
            continue
        node["args"] = renumbered(node["args"], read)
        if "kwargs" in node:
            node["kwargs"] = {key: renumbered(value, read) for key, value in node["kwargs"].items()}
        numbers.append(add(node))
    graph["nodes"] = nodes
    graph["outputs"] = {name: numbers[number] for name, number in graph["outputs"].items()}


def store_narrowly(archive: Archive, numbers: Iterable[int]) -> None:
    """Of these tensors, those that lose nothing by it."""
    narrow = set()
    for number in numbers:
        if (values := narrowed(archive.values[number])) is not None:
            archive.values[number] = values
            archive.model["tensors"][number]["dtype"] = dtype_name(values.dtype)
            narrow.add(number)
    for graph in archive.model["graphs"].values():
        widen_at_each_use(graph, len(archive.model["tensors"]) + len(archive.model["inputs"]), narrow)
