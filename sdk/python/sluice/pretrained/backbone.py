"""A library's model without its head, as the feature maps that the detector needs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from sluice.child import Refusal

STRIDES = (8, 16, 32)


class Pyramid(torch.nn.Module):
    def __init__(self, backbone: torch.nn.Module, channels: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.channels = channels
        self.levels: list[int] = []

    def maps(self, images: torch.Tensor) -> list[torch.Tensor]:
        found = self.backbone(images if images.shape[1] == self.channels else images.repeat(1, self.channels, 1, 1))
        maps = list(getattr(found, "feature_maps", found))
        is_channels_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        return [one.permute(0, 3, 1, 2) for one in maps] if is_channels_last else maps

    def choose_levels(self, name: str, images: torch.Tensor) -> list[int]:
        """Returns their channels. It leaves batch norm's statistics as they are."""
        with torch.no_grad():
            maps = self.eval().maps(images)
        side = images.shape[3]
        for stride in STRIDES:
            fitting = [i for i, one in enumerate(maps) if abs(one.shape[3] - side / stride) < 1]
            self.levels += fitting[-1:]
            if not self.levels:
                raise Refusal(
                    f"{name}: has no features at an eighth of the image's size, as a plain vision transformer has not; "
                    "choose a backbone such as timm/resnet18.a1_in1k"
                )
        self.train()
        return [maps[i].shape[1] for i in self.levels]

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        maps = self.maps(images)
        # An exported module must have an "output".
        return {f"level{place}": maps[i] for place, i in enumerate(self.levels)} | {
            "output": images.new_zeros(images.shape[0])
        }


def from_timm(folder: Path) -> torch.nn.Module:
    import timm  # either library may be missing

    module: torch.nn.Module = timm.create_model(f"local-dir:{folder}", pretrained=True, features_only=True)
    return module


def from_transformers(folder: Path) -> torch.nn.Module:
    import transformers

    library: Any = transformers
    stages = library.AutoConfig.from_pretrained(folder).stage_names[1:]
    module: torch.nn.Module = library.AutoBackbone.from_pretrained(
        folder, out_features=stages, dtype=torch.float32, use_safetensors=True
    )
    return module
