"""sluice.train: exports a module, trains it in the host on a dataset of this process, and loads the weights back."""

from __future__ import annotations

import contextlib
import json
import os
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch

from sluice.archive import Archive, bytes_of, warn_of_eval_mode
from sluice.errors import InputError
from sluice.first_items import FirstItems
from sluice.items import Classes, Source, class_names, require_same_classes
from sluice.runs import Run
from sluice.serving import Server
from sluice.training_host import Display, run_host
from sluice.weights import load_weights


def require_same_model(archive: Archive, stored: zipfile.ZipFile, folder: Path) -> Any:
    """Returns the stored model.json."""

    def by_name(model: Any, key: str) -> dict[str, Any]:
        return {name: entry[key] for entry in model["tensors"] for name in entry["names"]}

    def differing(key: str) -> str | None:
        ours, theirs = by_name(archive.model, key), by_name(described, key)
        return next((name for name in ours | theirs if ours.get(name) != theirs.get(name)), None)

    described = json.loads(stored.read("model.json"))
    if name := differing("shape") or differing("dtype"):
        raise InputError(f'{folder}: is a run of another model, whose "{name}" differs; choose another out')
    way_on = "a run keeps the model that it began with. To go on from the module's weights, choose another out"
    if name := differing("role"):
        raise InputError(f'{folder}: the layers that train have changed, such as "{name}", but {way_on}')
    # Another PyTorch traces the same module to another graph.
    if described["torch"] == archive.model["torch"] and (
        any(json.loads(json.dumps(archive.model[key])) != described[key] for key in ("graphs", "tensors"))
        or any(
            entry["role"] == "constant" and stored.read(entry["file"]) != bytes_of(tensor)
            for entry, tensor in zip(described["tensors"], archive.values, strict=True)
        )
    ):
        raise InputError(f"{folder}: the module's layers, their settings or their modes have changed, but {way_on}")
    return described


def describe_model(module: torch.nn.Module, first: FirstItems, file: Path, *, goes_on: bool) -> Any:
    """The exported file's model.json. A run that goes on keeps the file that it began with."""
    archive = Archive(module, first.inputs)
    if not goes_on:
        if archive.left_in_eval:
            warn_of_eval_mode(archive.left_in_eval)
        file.parent.mkdir(parents=True, exist_ok=True)
        archive.write(file)
        return archive.model
    if not file.exists():
        raise InputError(f"{file.parent}: holds a run that sluice.train has not made; choose another out")
    with zipfile.ZipFile(file) as stored:
        return require_same_model(archive, stored, file.parent)


def dataset_options(first: FirstItems, described: Any, task: str, classes: Any, dataset: Any) -> dict[str, Any]:
    output_shape = described["output_shape"] or []
    names = class_names(classes, dataset)
    chosen = first.task(output_shape, names) if task == "auto" else task
    options = {
        "plugin": "python",
        "task": "auto" if chosen == "regression" and task == "auto" else chosen,
        "classes": first.classes(chosen, output_shape) if names is None else names,
    }
    if isinstance(first.inputs, Mapping):
        options["inputs"] = list(first.inputs)
        options["varying"] = [entry["name"] for entry in described["inputs"] if "lengths" in entry]
    return options


def with_absolute_paths(config: dict[str, Any]) -> dict[str, Any]:
    """The host takes a path as relative to the config's file, which the caller never sees."""
    weights = config.get("weights")
    if isinstance(weights, Mapping) and "path" in weights:
        config["weights"] = {**weights, "path": os.path.abspath(weights["path"])}
    for key in ("edits", "weights"):
        if isinstance(config.get(key), str | os.PathLike):
            config[key] = os.path.abspath(config[key])
    if isinstance(config.get("plugin_path"), list | tuple):
        config["plugin_path"] = [os.path.abspath(folder) for folder in config["plugin_path"]]
    return config


def train(
    model: torch.nn.Module,
    dataset: Any,
    val: Any = None,
    *,
    out: str | os.PathLike[str],
    batch_size: int | None = None,
    shuffle: bool | None = None,
    classes: Classes = None,
    task: Literal["auto", "classification", "multi_label", "regression"] = "auto",
    ignore_label: int | float | str | None = None,
    keep_label: int | str | Sequence[int | str] | None = None,
    workers: int | None = None,
    keep_mb: float = 256,
    resume: bool = False,
    accept_changed_data: bool = False,
    quiet: bool = False,
    **config: Any,
) -> Run:
    """Train `model` on `dataset`, and leave the trained weights in it. See docs/python.md.

    `val` is a dataset, or the part of `dataset` to hold out. Other keywords are keys of the config.
    """
    folder = Path(out).absolute()
    has_run, is_new = (folder / "attempts.json").exists(), not folder.exists()
    if has_run and not resume:
        raise InputError(f"{out}: already holds a run; give resume=True to go on with it, or another out")
    if not has_run and (folder / "model.zip").exists() and not (folder / ".lock").exists():
        raise InputError(f"{out}: holds model.zip, which a run would overwrite; choose another out")
    has_own_val = val is not None and not isinstance(val, int | float | dict)
    datasets = {"train": dataset, "val": val} if has_own_val else {"train": dataset}
    require_same_classes(dataset, datasets.get("val"))
    # Before any item is read here, since workers must not share a file that a dataset opens on first use.
    server = Server({name: Source(own, keeps_types=True) for name, own in datasets.items()})
    try:
        first = FirstItems.of(dataset, model)
        if first.unused:
            warnings.warn(f"forward does not take {first.unused}, so the model does not get them", stacklevel=2)
        described = describe_model(model, first, folder / "model.zip", goes_on=has_run)
        options = dataset_options(first, described, task, classes, dataset)
        if keep_label is not None:
            options["keep_label"] = keep_label
        if ignore_label is not None:
            options["ignore_label"] = ignore_label
            if options["classes"] and str(ignore_label) not in options["classes"]:
                options["classes"].append(str(ignore_label))
        data = {name: options | {"name": name, "workers": workers, "keep_mb": keep_mb} for name in datasets}
        given = {"val": None if has_own_val else val, "batch_size": batch_size, "shuffle": shuffle}
        config = with_absolute_paths(config)
        if options["task"] in ("auto", "regression") and isinstance(loss := config.get("loss") or {}, Mapping):
            config["loss"] = {"fold": True, **loss}
        config["model"] = {"plugin": "pytorch", "path": folder / "model.zip"}
        config["data"] = {**config.get("data", {}), **{k: v for k, v in given.items() if v is not None}, **data}
        flags = [f"--out={folder}", *["--resume"] * resume, *["--accept-changed-data"] * accept_changed_data]
        run_host(config, flags, server, Display(is_quiet=quiet))
    finally:
        server.close()
        if not (folder / "attempts.json").exists():
            with contextlib.suppress(OSError):
                (folder / "model.zip").unlink()
                if is_new:
                    folder.rmdir()
    best = folder / "best.safetensors"
    keeps_best = (config.get("keep_best") or config.get("early_stopping")) and best.exists()
    load_weights(model, best if keeps_best else folder / "weights.safetensors")
    return Run(out)
