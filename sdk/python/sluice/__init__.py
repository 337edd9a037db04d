"""Train PyTorch models with Sluice, record from a loop of your own, and read runs. docs/python.md is the manual."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

from sluice.errors import ExportError, InputError, SluiceError

if TYPE_CHECKING:
    import torch

    from sluice.indexed import Edits, Indexed
    from sluice.inputs import ExampleInputs
    from sluice.reading import read
    from sluice.recorder import Recorder
    from sluice.runs import Run
    from sluice.training import train

__all__ = ["Edits", "ExportError", "Indexed", "InputError", "Recorder", "Run", "SluiceError", "export", "read", "train"]

_MODULES = {
    "Edits": "indexed",
    "Indexed": "indexed",
    "Recorder": "recorder",
    "Run": "runs",
    "read": "reading",
    "train": "training",
}


def __getattr__(name: str) -> object:
    """Import each name on first use, so that nobody waits for PyTorch or pandas who does not need them."""
    if name not in _MODULES:
        raise AttributeError(f"module 'sluice' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sluice.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def export(module: torch.nn.Module, example_inputs: ExampleInputs, path: str | os.PathLike[str]) -> None:
    """Write `module` as a file that the `pytorch` model plugin trains, at any batch size.

    `example_inputs` is `(inputs,)`, or `(inputs, targets)` for a module that computes its own loss for each sample.
    It may be a dict of inputs, named as `forward` and the dataset name them, with "targets" for such a module. The
    length of those (the dimension after the batch) may then differ from batch to batch.
    The module is left as it was. Raises ExportError, naming the cause, for what could not be trained faithfully.
    """
    from sluice.archive import write_archive  # reading a run must not need PyTorch

    write_archive(module, example_inputs, path)
