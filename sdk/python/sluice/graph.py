"""Turns a torch.export graph into the nodes that the `pytorch` plugin replays."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.fx import GraphModule, Node

from sluice.errors import ExportError
from sluice.inputs import ByPosition

Json = Any

# Python's own functions, on sizes. The plugin has the same list.
ARITHMETIC = {
    *("add", "sub", "mul", "pow", "floordiv", "mod", "neg", "truediv", "trunc", "floor", "ceil"),
    *("sym_max", "sym_min", "sym_float", "_sym_sqrt", "eq", "ne", "lt", "le", "gt", "ge", "getitem"),
}
# They restate what tracing saw, such as the device, and compute nothing.
ASSERTIONS = {"aten::_assert_tensor_metadata", "aten::_assert_scalar", "aten::sym_constrain_range_for_size"}
DTYPES = {
    *("float32", "float64", "float16", "bfloat16", "int8", "int16", "int32", "int64"),
    *("uint8", "bool", "complex64", "complex128"),
}
# ATen's own numbers.
ENUMS: dict[Any, int] = {torch.strided: 0, torch.contiguous_format: 0, torch.preserve_format: 1}
ENUMS |= {torch.channels_last: 2, torch.channels_last_3d: 3}


def dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise ExportError(f"the type {dtype} is not supported")
    return name


def layer_of(node: Node) -> str:
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path = str(stack[-1][0]) if stack else ""
    return path.removeprefix(ByPosition.PREFIX) if path.startswith(ByPosition.PREFIX) else ""


def depends_on_data(node: Node) -> bool:
    size = node.meta.get("val")
    return isinstance(size, torch.SymInt) and not size.node.has_hint()


class Nodes:
    """A flat list of nodes. Values are numbered: the `given` ones first, then one for each node."""

    def __init__(self, given: int) -> None:
        self.given = given
        self.nodes: list[Json] = []

    def inline(self, module: GraphModule, inputs: list[Json], *, grad: bool = True) -> list[Json]:
        """Add the module's nodes, and return its outputs as arguments."""
        values: dict[Node, Json] = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in module.graph.nodes:
            if node.op == "get_attr":
                values[node] = getattr(module, str(node.target))
            elif node.op == "call_function":
                values[node] = self.call(node, values, grad=grad)
        return list(self.argument(module.graph.output_node().args[0], values))

    def call(self, node: Node, values: dict[Node, Json], *, grad: bool) -> Json:
        target: Any = node.target
        name = str(target.name() if hasattr(target, "_schema") else getattr(target, "__name__", target))
        if name in ASSERTIONS:
            return None
        args = self.argument(node.args, values)
        where = f" in the layer {layer_of(node)}" if layer_of(node) else ""
        if name == "wrap_with_autocast":
            if args[2]:
                raise ExportError(f'autocast{where} cannot be replayed; remove it, and enable "mixed_precision"')
            return self.inline(args[4], args[5:], grad=grad)
        if name == "wrap_with_set_grad_enabled":
            return self.inline(args[1], args[2:], grad=args[0])
        if name == "getitem" and isinstance(args[0], list):
            return args[0][args[1]]
        if not name.startswith("aten::") and name not in ARITHMETIC:
            raise ExportError(f"{name}{where} cannot be replayed; write it with PyTorch's built-in operators")
        described = {"op": name, "args": args}
        if node.kwargs:
            described["kwargs"] = {key: self.argument(value, values) for key, value in node.kwargs.items()}
        if not grad:
            described["grad"] = False
        if depends_on_data(node):
            described["data_dependent"] = True
        if layer_of(node) and isinstance(node.meta.get("val"), torch.Tensor):
            described["layer"] = layer_of(node)
        self.nodes.append(described)
        return {"value": self.given + len(self.nodes) - 1}

    def argument(self, value: object, values: dict[Node, Json]) -> Json:
        match value:
            case Node():
                return values[value]
            case list() | tuple():
                return [self.argument(item, values) for item in value]
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case torch.dtype():
                return {"dtype": dtype_name(value)}
            case torch.device():
                return {"device": True}
            case torch.layout() | torch.memory_format() if value in ENUMS:
                return ENUMS[value]
        raise ExportError(f"the argument {value!r} cannot be replayed")

    def finished(self) -> list[Json]:
        """The nodes, where only the last of each layer's still names it: that one gives its activation."""
        seen = set()
        for node in reversed(self.nodes):
            if node.get("layer") in seen:
                del node["layer"]
            elif "layer" in node:
                seen.add(node["layer"])
        return self.nodes
