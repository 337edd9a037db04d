"""The forms that a dataset's items, labels and classes may have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice.errors import InputError

Array = NDArray[Any]
# The codes of plugin_api/sluice/core.h and data.h.
DTYPES = {
    np.dtype(name): code
    for name, code in {
        "float32": 1,
        "float64": 2,
        "float16": 3,
        "int8": 5,
        "int16": 6,
        "int32": 7,
        "int64": 8,
        "uint8": 9,
        "bool": 10,
    }.items()
}
TASKS = {"unlabelled": 0, "classification": 1, "regression": 2, "multi_label": 4, "detection": 5}
NO_LABEL = -100


class BadItem(ValueError):
    """The item is not of a form that Sluice takes. The message needs no traceback."""


@dataclass
class Source:
    """A dataset, and what it is served for."""

    dataset: Any
    ids: Sequence[str] = ()
    only_to_show: bool = False  # for a Recorder, which takes items of any form and has the labels already
    shows_size: bool = False  # for boxes, which are drawn on a copy that may be smaller
    keeps_types: bool = False  # for a model that converts its own inputs: bytes stay numbers, and doubles doubles


def is_picture(value: object) -> bool:
    return hasattr(value, "getbands")  # Pillow's


def as_numpy(value: Any) -> Array:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    try:
        array: Array = value.numpy(force=True)
    except TypeError:  # NumPy has no bfloat16
        array = value.float().numpy(force=True)
    return array


def as_array(value: Any) -> Array | None:
    """None for what has no numbers."""
    if hasattr(value, "detach"):
        array = as_numpy(value)
    elif is_picture(value):
        array = np.atleast_3d(value.convert("L" if value.mode in ("1", "L") else "RGB")).transpose(2, 0, 1)
    elif value is None or isinstance(value, str | bytes | Mapping):
        return None
    else:
        try:
            array = np.asarray(value)
        except ValueError:  # its rows differ in length
            return None
    if array.dtype in DTYPES:
        return array
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int64) if array.dtype.kind in "iuf" else None


def label_key(named: Mapping[str, Any]) -> str | None:
    return next((key for key in ("label", "labels") if key in named), None)


def split_item(item: Any) -> tuple[Any, Any]:
    """The input, which is a dict if it has several parts, and the label or None."""
    if isinstance(item, tuple | list):
        if len(item) == 2:
            return item[0], item[1]
        if len(item) == 1:
            return item[0], None
        raise BadItem(f'an item has {len(item)} parts; give (input, label), or a dict with "label"')
    if isinstance(item, Mapping):
        key = label_key(item)
        return {name: value for name, value in item.items() if name != key}, item[key] if key else None
    return item, None


def class_names_of(dataset: Any) -> list[str] | None:
    """As torchvision's and Hugging Face's datasets have them, also inside a Subset."""
    while dataset is not None:
        features: Any = getattr(dataset, "features", None)
        label = features.get(label_key(features)) if type(features).__name__ == "Features" else None
        names = getattr(dataset, "classes", None) if label is None else getattr(label, "names", None)
        if isinstance(names, list | tuple | np.ndarray):
            return [str(name) for name in names]
        dataset = getattr(dataset, "dataset", None)
    return None


def as_texts(values: Any) -> list[str]:
    return [str(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]


def class_names(classes: Any, dataset: Any) -> list[str] | None:
    """From the argument `classes`, which is their names or their number; without it, the dataset's own."""
    if classes is None:
        return class_names_of(dataset)
    if isinstance(classes, str | set):
        raise InputError(f"classes must be a list of names in the order of their numbers, not {classes!r}")
    return as_texts(range(classes) if isinstance(classes, int | np.integer) else classes)


def require_same_classes(train: Any, val: Any) -> None:
    """Labels are numbers, so a class that only one of two image folders has would shift the others."""
    ours, theirs = class_names_of(train), class_names_of(val)
    for number, (own, other) in enumerate(zip(ours or [], theirs or [], strict=False)):
        if own != other:
            raise InputError(
                f'class {number} is "{own}" in the dataset, but "{other}" in val; give both the same classes'
            )


def task_of(label: Any) -> str:
    if label is None:
        return "unlabelled"
    array = as_array(label)
    return "regression" if array is not None and array.dtype.kind == "f" else "classification"
