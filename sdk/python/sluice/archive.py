"""Exports a module in each mode, and writes the graphs and the weights as one zip archive."""

from __future__ import annotations

import copy
import json
import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from sluice.batch_norm import TraceableBatchNorm, mark_cumulative_averages
from sluice.errors import ExportError
from sluice.graph import Json, Nodes, dtype_name

FORMAT = 1
OUTPUT_NAMES = ("logits", "output", "out", "prediction")


class Tensors:
    """The parameters, buffers and constants that the graphs share. Tied names share one entry."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.entries: list[Json] = []
        self.values: list[torch.Tensor] = []
        self.numbers: dict[str, int] = {}
        saved = module.state_dict()
        for name, parameter in module.named_parameters(remove_duplicate=False):
            self.add_named(name, parameter, "trainable" if parameter.requires_grad else "frozen")
        for name, buffer in module.named_buffers(remove_duplicate=False):
            self.add_named(name, buffer, "buffer" if name in saved else "transient")

    def add(self, tensor: torch.Tensor, role: str) -> int:
        if tensor.layout != torch.strided:
            raise ExportError(f"a {tensor.layout} tensor cannot be stored; make it dense")
        number = len(self.entries)
        entry = {"names": [], "role": role, "dtype": dtype_name(tensor.dtype), "shape": list(tensor.shape)}
        self.entries.append(entry | {"file": f"tensors/{number}"})
        self.values.append(tensor)
        return number

    def add_named(self, name: str, tensor: torch.Tensor, role: str) -> None:
        tied = [number for number, known in enumerate(self.values) if known is tensor]
        self.numbers[name] = tied[0] if tied else self.add(tensor, role)
        self.entries[self.numbers[name]]["names"].append(name)

    def constant(self, tensor: torch.Tensor) -> int:
        for number, (entry, known) in enumerate(zip(self.entries, self.values, strict=True)):
            if entry["role"] == "constant" and known.dtype == tensor.dtype and torch.equal(known, tensor):
                return number
        return self.add(tensor, "constant")


def own_backward_functions(outputs: list[torch.Tensor]) -> Iterator[str]:
    waiting: list[Any] = [output.grad_fn for output in outputs]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
            if isinstance(node, torch.autograd.function.BackwardCFunction):
                yield type(node).__name__.removesuffix("Backward")


def name_outputs(result: object, inputs: tuple[torch.Tensor, ...]) -> list[str | None]:
    """What each of the flattened results is: "loss", "output", another name, or None if it is not needed."""
    leaves = pytree.tree_leaves(result)
    has_targets = len(inputs) == 2
    names: list[str | None]
    if isinstance(result, Mapping):
        keys = {id(value): str(key) for key, value in result.items()}
        main = next((name for name in OUTPUT_NAMES if name in result), None)
        names = [keys.get(id(leaf)) if isinstance(leaf, torch.Tensor) else None for leaf in leaves]
        names = ["output" if name is not None and name == main else name for name in names]
    else:
        order = ["loss", "output"] if has_targets else ["output"]
        if has_targets and len(leaves) > 1 and leaves[0].dim() > leaves[1].dim():
            order.reverse()
        names = [order[i] if i < len(order) else None for i in range(len(leaves))]
    needed = "loss" if has_targets else "output"
    if needed not in names and "loss" not in names:
        raise ExportError(f'the module\'s result needs the key "{"loss" if has_targets else "logits"}"')
    for name, leaf in zip(names, leaves, strict=True):
        if name in ("loss", "output") and (not isinstance(leaf, torch.Tensor) or leaf.shape[:1] != inputs[0].shape[:1]):
            fix = 'use reduction="none"' if name == "loss" else "keep the batch as its first dimension"
            raise ExportError(f"the module's {name} must have a value for each sample; {fix}")
    return names


def with_batch(inputs: tuple[torch.Tensor, ...], size: int) -> tuple[torch.Tensor, ...]:
    return tuple(x.detach().cpu()[torch.arange(size) % len(x)].contiguous() for x in inputs)


def trace(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.export.ExportedProgram:
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for x in inputs if len(inputs[0]) > 1 else ():
        shapes[x] = {0: torch.export.Dim.DYNAMIC}
    try:
        with TraceableBatchNorm():
            program = torch.export.export(module, inputs, dynamic_shapes=shapes.dynamic_shapes(module, inputs))  # type: ignore[no-untyped-call]
    except Exception as error:
        mode = "training" if module.training else "evaluation"
        raise ExportError(f"torch.export cannot trace the module in {mode}, for any batch size: {error}") from error
    for symbol, allowed in program.range_constraints.items():
        if str(symbol).startswith("s") and (allowed.lower > 2 or allowed.upper < 2**15):
            raise ExportError(f"the module's code depends on the batch size ({allowed}); make it the same for any")
    return program


def layers_left_in_eval(module: torch.nn.Module) -> list[str]:
    """The outermost layers that have weights to train, and are in eval mode only because nobody called train()."""
    if not module.training:
        return []
    left = {name: layer for name, layer in module.named_modules() if not layer.training}
    module.train()
    learning = [
        name
        for name, layer in left.items()
        if layer.training and any(parameter.requires_grad for parameter in layer.parameters())
    ]
    return [name for name in learning if not any(name.startswith(f"{outer}.") for outer in learning)]


def warn_of_eval_mode(names: list[str]) -> None:
    shown = 5
    listed = ", ".join(f'"{name}"' for name in names[:shown])
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    warnings.warn(
        f"these layers are in eval mode, as from_pretrained() leaves a model: {listed}{more}. Their weights will "
        "train, but with dropout off and batch norm on its stored statistics. To train them as usual, call "
        "module.train() before exporting. To keep them so without this warning, freeze them with "
        "requires_grad_(False), or call their eval() in your module's own train().",
        stacklevel=4,  # the caller of sluice.export
    )


class Exporter:
    def __init__(self, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        self.module = copy.deepcopy(module).cpu()
        self.inputs = inputs
        self.tensors = Tensors(self.module)
        self.output_shape: list[int] | None = None
        # A layer that is in eval mode inside a module in train mode stays so.
        self.frozen = [layer for layer in self.module.modules() if self.module.training and not layer.training]
        self.left_in_eval = layers_left_in_eval(self.module)
        mark_cumulative_averages(self.module)

    def set_mode(self, *, training: bool) -> list[str | None]:
        """Set the mode, and name the outputs from a trial on a copy, which also shows what tracing would lose."""
        self.module.train(training)
        for layer in self.frozen:
            layer.training = False
        inputs = with_batch(self.inputs, 3)
        result = copy.deepcopy(self.module)(*inputs)
        names = name_outputs(result, inputs)
        named = {name: leaf for name, leaf in zip(names, pytree.tree_leaves(result), strict=True) if name}
        for function in own_backward_functions(list(named.values())):
            raise ExportError(f"{function} has its own backward, which a graph loses; use built-in operators")
        if "output" in named:
            self.output_shape = list(named["output"].shape[1:])
        return names

    def sources(self, program: torch.export.ExportedProgram) -> list[int | None]:
        """Each placeholder's tensor, or None for one of the module's inputs."""
        sources: list[int | None] = []
        for spec in program.graph_signature.input_specs:
            if spec.kind == InputKind.USER_INPUT:
                sources.append(None)
            elif spec.kind == InputKind.CONSTANT_TENSOR:
                sources.append(self.tensors.constant(torch.as_tensor(program.constants[str(spec.target)])))
            else:
                sources.append(self.tensors.numbers[str(spec.target)])
        return sources

    def describe(self) -> Json:
        traced = {}
        for mode in ("train", "eval"):
            names = self.set_mode(training=mode == "train")
            for key, size in ((mode, 3), (f"{mode}_single", 1)):
                program = trace(self.module, with_batch(self.inputs, size))
                traced[key] = (program, self.sources(program), names)
        count = len(self.tensors.entries)
        graphs = {}
        for key, (program, sources, names) in traced.items():
            nodes = Nodes(count + len(self.inputs))
            inputs = iter(range(count, nodes.given))
            outputs = nodes.inline(program.graph_module, [{"value": next(inputs) if s is None else s} for s in sources])
            named = {name: output["value"] for name, output in zip(names, outputs, strict=True) if name}
            graphs[key] = {"nodes": nodes.finished(), "outputs": named}
        return {
            "format": FORMAT,
            "torch": str(torch.__version__),
            "tensors": self.tensors.entries,
            "inputs": [{"dtype": dtype_name(x.dtype), "shape": list(x.shape[1:])} for x in self.inputs],
            "output_shape": self.output_shape,
            "graphs": graphs,
        }


def write_archive(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...], path: str | os.PathLike[str]) -> None:
    if not isinstance(inputs, tuple | list) or len(inputs) not in (1, 2):
        raise ExportError("example_inputs must be a tuple: (inputs,), or (inputs, targets) if the module has a loss")
    if not all(isinstance(x, torch.Tensor) and x.dim() > 0 and len(x) > 0 for x in inputs):
        raise ExportError("each example input must be a tensor whose first dimension is the batch")
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        exporter = Exporter(module, tuple(inputs))
        model = exporter.describe()
    if exporter.left_in_eval:
        warn_of_eval_mode(exporter.left_in_eval)
    partial = Path(f"{os.fspath(path)}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(model), zipfile.ZIP_DEFLATED)
            for entry, tensor in zip(exporter.tensors.entries, exporter.tensors.values, strict=True):
                raw = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
                archive.writestr(zipfile.ZipInfo(entry["file"]), raw.numpy().tobytes())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
