"""Brings a run's weights back into a module."""

from __future__ import annotations

import json
import warnings
from pathlib import Path

import torch

from sluice.errors import InputError

DTYPES = {
    "F32": torch.float32,
    "F64": torch.float64,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I8": torch.int8,
    "I16": torch.int16,
    "I32": torch.int32,
    "I64": torch.int64,
    "U8": torch.uint8,
    "BOOL": torch.bool,
    "C64": torch.complex64,
}


def load_weights(module: torch.nn.Module, file: Path) -> None:
    """From a safetensors file, which may have only one of the names that share a tensor."""
    with file.open("rb") as stream, torch.no_grad():
        size = int.from_bytes(stream.read(8), "little")
        entries = json.loads(stream.read(size))
        saved = module.state_dict(keep_vars=True).items()
        # The file's names lack what torch.compile adds.
        own = {name.replace("_orig_mod.", ""): value for name, value in saved if torch.is_tensor(value)}
        covered = {id(tensor) for name, tensor in own.items() if name in entries}
        if lacking := [name for name, tensor in own.items() if id(tensor) not in covered]:
            raise InputError(f'{file}: has no "{lacking[0]}", so the module is not the one that was trained')
        for name, tensor in own.items():
            if name in entries and tensor.numel() > 0:
                first, end = entries[name]["data_offsets"]
                stream.seek(8 + size + first)
                values = torch.frombuffer(bytearray(stream.read(end - first)), dtype=DTYPES[entries[name]["dtype"]])
                tensor.copy_(values.view(tensor.shape))
    if "label_mean" in (notes := entries.get("__metadata__", {})):
        warnings.warn(
            f"the module predicts standardized values: multiply its output by {notes['label_deviation']} and add "
            f"{notes['label_mean']}, the label_deviation and label_mean in the metadata of {file}",
            stacklevel=3,
        )
