"""The forms that a dataset's items, labels and classes may have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice.errors import InputError
from sluice.pictures import is_picture, pixels_of

Array = NDArray[Any]
Classes = Sequence[object] | Mapping[Any, Any] | int | None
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
TASKS = {"unlabelled": 0, "classification": 1, "regression": 2, "multi_label": 4, "detection": 5, "tags": 6, "chat": 7}
NO_LABEL = -100
PROBED_ITEMS = 16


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
        array = pixels_of(value)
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


def as_label(value: Any) -> Array | None:
    """A picture is a mask, whose classes are its own values and not their colours."""
    return as_array(np.asarray(value) if is_picture(value) else value)


def probed_indices(count: int) -> list[int]:
    """Of the items that show what form a dataset has."""
    return sorted({count * i // PROBED_ITEMS for i in range(PROBED_ITEMS)})


def label_key(named: Mapping[str, Any]) -> str | None:
    return next((key for key in ("label", "labels") if key in named), None)


def tags_key(named: Mapping[str, Any]) -> str | None:
    return next((key for key in ("ner_tags", "tags") if key in named), None)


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
    """As torchvision's and Hugging Face's datasets have them, also inside a Subset, which changes no label."""
    while dataset is not None:
        features: Any = getattr(dataset, "features", None)
        keys = (label_key(features), tags_key(features)) if type(features).__name__ == "Features" else ()
        labels = [
            getattr(features[key], "feature", features[key]) for key in keys if key
        ]  # a list has one for its items
        names = next((own.names for own in labels if hasattr(own, "names")), getattr(dataset, "classes", None))
        if isinstance(names, list | tuple | np.ndarray):
            return [str(name) for name in names]
        dataset = dataset.dataset if type(dataset).__name__ in ("Subset", "Indexed", "ShownSentences") else None
    return None


def as_texts(values: Any) -> list[str]:
    return [str(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]


def _in_order(classes: Mapping[Any, Any]) -> list[Any]:
    """From names by their numbers, which may be texts as in JSON, or from numbers by their names."""
    by_name = all(isinstance(name, str) and isinstance(number, int | np.integer) for name, number in classes.items())
    names = (
        {str(number): name for name, number in classes.items()} if by_name else {str(n): classes[n] for n in classes}
    )
    if names.keys() != {*map(str, range(len(classes)))}:
        raise InputError(f"the classes must have the numbers from 0 to {len(classes) - 1}, not {list(names)}")
    return [names[str(number)] for number in range(len(names))]


def class_names(classes: Any, dataset: Any) -> list[str] | None:
    """From the argument `classes`, which is their names or their number; without it, the dataset's own."""
    if classes is None:
        return class_names_of(dataset)
    if isinstance(classes, str | set):
        raise InputError(f"classes must be a list of names in the order of their numbers, not {classes!r}")
    if isinstance(classes, Mapping):
        return as_texts(_in_order(classes))
    return as_texts(range(classes) if isinstance(classes, int | np.integer) else classes)


def require_same_classes(train: Any, val: Any) -> None:
    """Labels are numbers, so a class that only one of two image folders has would shift the others."""
    ours, theirs = class_names_of(train), class_names_of(val)
    for number, (own, other) in enumerate(zip(ours or [], theirs or [], strict=False)):
        if own != other:
            raise InputError(
                f'class {number} is "{own}" in the dataset, but "{other}" in val; give both the same classes'
            )


def task_of(label: Any, classes: Sequence[str] | None) -> str:
    array = as_array(label)
    if array is not None and classes and len(classes) > 1 and array.shape == (len(classes),):
        return "multi_label"
    return "regression" if array is not None and array.dtype.kind == "f" and not classes else "classification"
