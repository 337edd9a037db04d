"""Exports a module in each mode, and writes the graphs and the weights as one zip archive."""

from __future__ import annotations

import contextlib
import json
import os
import random
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from sluice.batch_norm import mark_cumulative_averages
from sluice.copies import plain_copy_on_cpu
from sluice.errors import ExportError
from sluice.graph import Json, Nodes, dtype_name
from sluice.inputs import ByPosition, ExampleInputs, Examples
from sluice.padding import describe_padding, with_mask
from sluice.tracing import Range, Trace
from sluice.trial import refuse_hooks, try_module

OUTPUT_NAMES = ("logits", "output", "out", "prediction")


def bytes_of(tensor: torch.Tensor) -> bytes:
    return tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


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


def name_outputs(result: object, examples: Examples) -> list[str | None]:
    """What each of the flattened results is: "loss", "output", another name, or None if it is not needed."""
    leaves = pytree.tree_leaves(result)
    has_targets = examples.has_targets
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
        if name in ("loss", "output") and (
            not isinstance(leaf, torch.Tensor) or leaf.shape[:1] != (examples.batch_size,)
        ):
            fix = 'use reduction="none"' if name == "loss" else "keep the batch as its first dimension"
            raise ExportError(f"the module's {name} must have a value for each sample; {fix}")
    return names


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
    def __init__(self, module: torch.nn.Module, examples: Examples) -> None:
        refuse_hooks(module)
        self.original = module
        self.module = plain_copy_on_cpu(module)
        self.examples = with_mask(self.module, examples)
        self.tensors = Tensors(self.module)
        self.output_shape: list[int] | None = None
        # A layer that is in eval mode inside a module in train mode stays so.
        self.frozen = [layer for layer in self.module.modules() if self.module.training and not layer.training]
        self.left_in_eval = layers_left_in_eval(self.module)
        mark_cumulative_averages(self.module)
        self.examples.check_names(self.module)

    def set_mode(self, *, training: bool) -> list[str | None]:
        """Set the mode, and name the outputs from a trial on a copy, which also shows what tracing would lose."""
        self.module.train(training)
        for layer in self.frozen:
            layer.training = False
        examples = self.examples.with_batch(3)
        result = try_module(self.module, examples, self.original)
        names = name_outputs(result, examples)
        named = {name: leaf for name, leaf in zip(names, pytree.tree_leaves(result), strict=True) if name}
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
                sources.append(self.tensors.numbers[str(spec.target).removeprefix(ByPosition.PREFIX)])
        return sources

    def describe_inputs(self, allowed: list[dict[int, Range]]) -> list[Json]:
        """`allowed` has each graph's lengths."""
        entries: list[Json] = [
            {"dtype": dtype_name(x.dtype), "shape": list(x.shape[1:])} for x in self.examples.tensors
        ]
        if self.examples.names is None:
            return entries
        for number, (entry, name) in enumerate(zip(entries, self.examples.names, strict=True)):
            entry["name"] = name
            if all(number in ranges for ranges in allowed):
                least, most = zip(*(ranges[number] for ranges in allowed), strict=True)
                entry["lengths"] = [max(least), min(most)]
        return entries

    def trace_mode(self, mode: str) -> dict[str, Trace]:
        """Call it with that mode set."""
        traces = {mode: Trace(self.module, self.examples.with_batch(3))}
        if self.examples.names is None or not traces[mode].holds_for_one_sample():
            traces[f"{mode}_single"] = Trace(self.module, self.examples.with_batch(1))
        return traces

    def describe(self) -> Json:
        traced = {}
        lengths = []
        for mode in ("train", "eval"):
            names = self.set_mode(training=mode == "train")
            for key, trace in self.trace_mode(mode).items():
                traced[key] = (trace, self.sources(trace.program), names)
                lengths.append(trace.lengths())
        entries = self.describe_inputs(lengths)
        describe_padding(traced["eval"][0], entries)
        count = len(self.tensors.entries)
        graphs = {}
        for key, (trace, sources, names) in traced.items():
            nodes = Nodes(count + len(self.examples.tensors))
            inputs = iter(range(count, nodes.given))
            given = [{"value": next(inputs) if source is None else source} for source in sources]
            outputs = nodes.inline(trace.program.graph_module, given)
            named = {name: output["value"] for name, output in zip(names, outputs, strict=True) if name}
            graphs[key] = {"nodes": nodes.finished(), "outputs": named}
        return {
            "format": 1 if self.examples.names is None else 2,
            "torch": str(torch.__version__),
            "tensors": self.tensors.entries,
            "inputs": entries,
            "output_shape": self.output_shape,
            "graphs": graphs,
        }


@contextlib.contextmanager
def aside() -> Iterator[None]:
    """For running a user's module: it compiles nothing, and leaves the global generators as they were."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)


class Archive:
    """An exported module. `model` is its model.json."""

    def __init__(self, module: torch.nn.Module, inputs: ExampleInputs) -> None:
        examples = Examples.of(inputs)
        with aside():
            exporter = Exporter(module, examples)
            self.model = exporter.describe()
        self.values = exporter.tensors.values
        self.left_in_eval = exporter.left_in_eval

    def write(self, path: str | os.PathLike[str]) -> None:
        partial = Path(f"{os.fspath(path)}.partial")
        try:
            with zipfile.ZipFile(partial, "w") as archive:
                archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(self.model), zipfile.ZIP_DEFLATED)
                for entry, tensor in zip(self.model["tensors"], self.values, strict=True):
                    archive.writestr(zipfile.ZipInfo(entry["file"]), bytes_of(tensor))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_archive(module: torch.nn.Module, inputs: ExampleInputs, path: str | os.PathLike[str]) -> None:
    archive = Archive(module, inputs)
    if archive.left_in_eval:
        warn_of_eval_mode(archive.left_in_eval)
    archive.write(path)
