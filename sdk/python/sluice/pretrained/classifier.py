"""A library's model with a new head, on its way to being exported."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from sluice.graph import Json


def describe_images(shape: Sequence[int], mean: Sequence[float], std: Sequence[float]) -> Json:
    """`shape` is the model's own [channels, height, width]."""
    channels, *size = shape
    dataset = {"size": size} | ({"grey": True} if channels == 1 else {})
    transforms = [{"plugin": "normalize", "mean": list(mean), "std": list(std)}]
    is_plain = not any(mean) and all(value == 1 for value in std)
    return {"channels": channels, "suggested": {"dataset": dataset, "transforms": [] if is_plain else transforms}}


@dataclass
class ImageInput:
    """A hook before the model's forward. Unlike a wrapper, it leaves the weights their names."""

    name: str
    channels: int
    reverse_channels: bool = False
    interpolate_positions: bool = False

    def __call__(
        self, _module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        images = kwargs[self.name]
        if images.shape[1] != self.channels:
            images = images.repeat(1, self.channels, 1, 1)
        if self.reverse_channels:
            images = images.flip(1)
        more = {"interpolate_pos_encoding": True} if self.interpolate_positions else {}
        return args, {self.name: images, **more}


@dataclass
class Classifier:
    module: torch.nn.Module
    examples: dict[str, torch.Tensor]
    head: set[str]  # the parameters that train when the rest is frozen
    new: set[str]  # those of them that the library has only initialized
    body: list[torch.nn.Module]  # the layers that are put in eval mode when frozen
    max_length: int | None = None

    def prepare(self, *, freeze: bool) -> None:
        self.module.train()
        if freeze:
            for name, parameter in self.module.named_parameters():
                parameter.requires_grad_(name in self.head)
            for layer in self.body:
                layer.eval()

    def try_examples(self) -> None:
        """On a copy, since a pass in training moves batch norm's statistics."""
        copy.deepcopy(self.module)(**self.examples)

    def annotate(self, model: Json) -> None:
        """Add to the exported model.json what tracing cannot know."""
        for tensor in model["tensors"]:
            if self.new.intersection(tensor["names"]):
                tensor["new"] = True
        for entry in model["inputs"]:
            if "lengths" in entry and self.max_length is not None:
                entry["lengths"][1] = min(entry["lengths"][1], self.max_length)
