"""Imports timm or transformers, also where pip has given them a torchvision that was built for another PyTorch."""

from __future__ import annotations

import importlib
from contextlib import suppress

from sluice.child import require


def import_torchvision() -> None:
    """PyPI's torchvision cannot load its operators beside a PyTorch without CUDA, and then fails to be imported.

    No classifier calls them, so it is enough that they are declared.
    """
    import torch

    try:
        importlib.import_module("torchvision")
    except RuntimeError:
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
        importlib.import_module("torchvision")


def import_library(name: str) -> None:
    with suppress(ImportError):  # `require` names whatever is missing and needed
        import_torchvision()
    require("torch", name)
