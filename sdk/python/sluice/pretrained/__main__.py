"""Describes a model before there is any data, or exports it for the data. Each writes one file into the cache."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from sluice.child import Refusal, first_line, info, serve
from sluice.errors import ExportError
from sluice.pretrained.files import find_files, find_nested_file, read_config
from sluice.pretrained.libraries import import_library
from sluice.pretrained.prompts import prompt_of

# Otherwise transformers may download kernels, which are code, and run them.
os.environ["USE_HUB_KERNELS"] = "0"


def library_for(name: str, folder: Path) -> ModuleType:
    config = read_config(name, folder)
    if "model_type" not in config and "architecture" in config:
        import_library("timm")
        from sluice.pretrained import from_timm

        return from_timm
    import_library("transformers")
    from sluice.pretrained import from_transformers

    return from_transformers


@contextmanager
def explained(problem: str, fix: str) -> Iterator[None]:
    """The libraries raise every kind of exception for a model that they cannot handle."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"{problem} ({first_line(error)}); {fix}") from error


def describe(name: str, revision: str | None, path: str) -> None:
    folder, revision = find_files(name, revision)
    library = library_for(name, folder)
    with explained(f"{name}: cannot be read", "check its files, or choose another model"):
        description = library.describe(name, folder)
    Path(path).write_text(json.dumps(description | {"revision": revision}))


def find_prompt(name: str, revision: str | None, path: str) -> None:
    folder, _ = find_files(name, revision)
    with explained(f"{name}: its prompts cannot be read", "check its files, or choose another model"):
        Path(path).write_bytes(prompt_of(name, folder).encode())


def export(
    name: str,
    revision: str | None,
    path: str,
    outputs: int,
    freeze: bool,
    image: list[int] | None = None,
    inputs: list[str] | None = None,
    own_pooling: bool = False,
    normalize_features: bool = False,
    tags: bool = False,
    causal: bool = False,
    lora: object = None,
) -> None:
    info(f"preparing {name} for this data; later runs take it from the cache")
    folder, _ = find_files(name, revision)
    library = library_for(name, folder)
    import torch

    from sluice.archive import Archive
    from sluice.pretrained.handover import write_library_files
    from sluice.pretrained.lora import Adapters, Settings
    from sluice.pretrained.pooling import normalize_last_layer, pooling_of, with_pooling

    settings = None if lora is None else Settings.of(lora)
    torch.manual_seed(0)
    also = f" and that it takes images of {image}" if image else ""
    with explained(f"{name}: cannot be loaded", f"check its files{also}, or choose another model"):
        if causal:
            from sluice.pretrained.causal import load

            classifier = load(name, folder)
        else:
            classifier = library.load(name, folder, outputs, image, inputs, **({"tags": True} if tags else {}))
        if own_pooling and (pooling := pooling_of(folder, partial(find_nested_file, name, revision))):
            classifier = with_pooling(classifier, pooling, outputs)
    if normalize_features:
        normalize_last_layer(classifier, outputs)
    classifier.prepare(freeze=freeze)
    if image:
        with explained(f"{name}: cannot take images of {image}", "change the dataset's size"), torch.no_grad():
            classifier.try_examples()
    adapters = None if settings is None else Adapters(classifier, settings)
    try:
        archive = Archive(classifier.module, classifier.examples)
    except ExportError as error:
        raise Refusal(f"{name}: cannot be exported ({first_line(error)}); choose another model") from error
    classifier.annotate(archive.model)
    if adapters:
        adapters.leave_only_adapter_named(archive)
    if adapters or causal:
        write_library_files(Path(path).with_name("library"), name, revision, folder, classifier.module, adapters)
    archive.write(path)


def export_backbone(name: str, revision: str | None, path: str, image: list[int]) -> None:
    info(f"preparing {name} as a backbone; later runs take it from the cache")
    folder, _ = find_files(name, revision)
    library = library_for(name, folder)
    import torch

    from sluice.archive import Archive
    from sluice.pretrained import backbone

    load = backbone.from_timm if library.__name__.endswith("timm") else backbone.from_transformers
    images = torch.rand(2, *image)
    with explained(f"{name}: cannot be a backbone for images of {image}", "change their size, or choose another model"):
        pyramid = backbone.Pyramid(load(folder), library.describe(name, folder)["channels"])
        channels = pyramid.choose_levels(name, images)
        archive = Archive(pyramid, (images,))
    archive.model["channels"] = channels
    archive.write(path)


def main(action: str, **request: Any) -> None:
    actions: dict[str, Any] = {each.__name__: each for each in (describe, find_prompt, export, export_backbone)}
    actions[action](**request)


serve(main)
