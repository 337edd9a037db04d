"""Export PyTorch models for the Sluice trainer, and read its runs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from sluice.errors import ExportError

if TYPE_CHECKING:
    import torch

    from sluice.inputs import ExampleInputs
    from sluice.reading import read

__all__ = ["ExportError", "export", "read"]


def __getattr__(name: str) -> object:
    """Import `read` on first use, since the modules that plugins run need neither h5py nor pandas."""
    if name != "read":
        raise AttributeError(f"module 'sluice' has no attribute {name!r}")
    from sluice.reading import read

    return read


def export(module: torch.nn.Module, example_inputs: ExampleInputs, path: str | os.PathLike[str]) -> None:
    """Write `module` as a file that the `pytorch` model plugin trains, at any batch size.

    `example_inputs` is `(inputs,)`, or `(inputs, targets)` for a module that computes its own loss for each sample.
    It may be a dict of inputs, named as `forward` and the dataset name them, with "targets" for such a module. The
    length of those (the dimension after the batch) may then differ from batch to batch.
    The module is left as it was. Raises ExportError, naming the cause, for what could not be trained faithfully.
    """
    from sluice.archive import write_archive  # noqa: PLC0415 - reading a run must not need PyTorch

    write_archive(module, example_inputs, path)
