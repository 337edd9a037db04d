"""Image classifiers from timm."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data.config import resolve_data_config
from timm.models._hub import load_model_config_from_path

from sluice.child import Refusal
from sluice.graph import Json
from sluice.pretrained.classifier import Classifier, ImageInput, describe_images


def settings_of(name: str, folder: Path) -> dict[str, Any]:
    settings, architecture, _ = load_model_config_from_path(folder)
    if not timm.is_model(architecture):
        raise Refusal(f'{name}: timm {timm.__version__} has no "{architecture}"; upgrade timm, or choose another model')
    return dict(settings)


def describe(name: str, folder: Path) -> Json:
    data = resolve_data_config(pretrained_cfg=settings_of(name, folder))  # type: ignore[no-untyped-call]
    return describe_images(data["input_size"], data["mean"], data["std"])


def load(name: str, folder: Path, outputs: int, image: list[int], _inputs: None) -> Classifier:
    settings = settings_of(name, folder)
    channels = describe(name, folder)["channels"]
    # timm resamples the position embeddings of such a model as it loads them.
    size: dict[str, Any] = {"img_size": tuple(image[1:])} if settings.get("fixed_input_size") else {}
    module: Any = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=outputs, **size)

    heads = module.get_classifier()
    layers = [layer for head in (heads if isinstance(heads, tuple) else (heads,)) for layer in head.modules()]
    for layer in layers:
        # Given as many classes as before, timm has kept the old head.
        if outputs == settings.get("num_classes") and hasattr(layer, "reset_parameters"):
            layer.reset_parameters()
    own = {id(parameter) for layer in layers for parameter in layer.parameters()}
    head = {key for key, parameter in module.named_parameters() if id(parameter) in own}
    body = [layer for layer in module.modules() if own.isdisjoint(map(id, layer.parameters()))]

    argument = next(iter(inspect.signature(module.forward).parameters))
    module.register_forward_pre_hook(ImageInput(argument, channels), with_kwargs=True)
    return Classifier(module, {argument: torch.rand(2, *image)}, head=head, new=head, body=body)
