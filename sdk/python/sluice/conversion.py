"""Turns a dataset's items into the arrays that the `python` dataset plugin hands to the host."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sluice.items import (
    NO_LABEL,
    TASKS,
    Array,
    BadItem,
    Source,
    as_array,
    as_label,
    class_names_of,
    probed_indices,
    split_item,
    task_of,
)
from sluice.pictures import form_of, in_form, is_picture


def _named_parts(item: Any) -> dict[str, Any]:
    """Without the label, which a tuple is taken to end in."""
    if isinstance(item, Mapping):
        return dict(split_item(item)[0])
    given = item[: max(1, len(item) - 1)] if isinstance(item, tuple | list) else [item]
    kinds = ["text" if isinstance(part, str) else "part" for part in given]
    return {f"{kinds[i]} {i + 1}" if i else kinds[i]: part for i, part in enumerate(given)}


def _words_of(fields: Mapping[str, Any]) -> list[str]:
    """Beside a sentence, a number is only its id or the like. Beside single words it is a cell of the same row."""
    texts = [value.lower().split() for value in fields.values() if isinstance(value, str)]
    words = [word for text in texts for word in text]
    if any(len(text) > 3 for text in texts):
        return words
    return words + [f"{name}={array}" for name, value in fields.items() if (array := as_array(value)) is not None]


def parts_to_show(item: Any) -> Any:
    """The most telling array of any item, beside its texts. Lists of numbers are joined, so that samples are not taken
    for copies by one of them. Words stand in for an array."""
    parts = _named_parts(item)
    arrays = {name: array for name, value in parts.items() if (array := as_array(value)) is not None and array.ndim}
    shown = {name: value for name, value in parts.items() if name not in arrays}
    if "input_ids" in arrays:
        return shown | {"input_ids": arrays["input_ids"].reshape(-1).astype(np.int64)}
    if not arrays:
        hashes = [zlib.crc32(word.encode(errors="replace")) for word in _words_of(shown)]
        return shown | {"input_ids": np.array(hashes, np.int64)}
    main = max(arrays.values(), key=lambda array: (array.ndim, array.size))
    if main.ndim == 1:
        main = np.concatenate(list(arrays.values()))
    if main.ndim == 3 and main.shape[2] <= 4 < main.shape[0]:
        main = main.transpose(2, 0, 1)
    return shown | {"input": main}


@dataclass
class Format:
    """How every item of one dataset is taken."""

    task: int
    classes: list[str]
    inputs: list[str]  # empty for one without a name
    varying: list[str]
    pictures: dict[str, tuple[int, bool]] = field(default_factory=dict)  # the form of those of each input


def classes_among(labels: Sequence[Any]) -> list[str]:
    """Numbers count from 0, whether or not each occurs. Negative ones, which may stand for no label, come last."""
    texts = {label for label in labels if isinstance(label, str)}
    numbers = {int(n) for label in labels if (array := as_array(label)) is not None for n in np.unique(array)}
    numbers.discard(NO_LABEL)
    if texts and numbers:
        raise BadItem('its labels mix texts and numbers; name the "classes"')
    if max(numbers, default=0) >= 100_000:
        raise BadItem('a label is 100,000 or more; number the classes from 0, or set "task" to "regression"')
    if texts:
        return sorted(sorted(texts), key=int) if all(text.isdecimal() for text in texts) else sorted(texts)
    return [str(n) for n in [*range(max(numbers | {1}) + 1), *sorted(n for n in numbers if n < 0)]]


def refuse_flags_as_values(labels: Iterable[Any]) -> None:
    """Floats that are all 0 or 1 are how PyTorch's binary losses take classes. It reads on only while they are."""
    seen: set[float] = set()
    for values in map(as_array, labels):
        seen.update(() if values is None else np.unique(values).tolist())
        if not seen <= {0, 1}:
            return
    if seen == {0, 1}:
        raise BadItem(
            'its labels are floats that are all 0 or 1; set "task" to "classification" or "multi_label" if they are '
            'classes, or to "regression"'
        )


def find_format(source: Source, options: Mapping[str, Any], read: Callable[[int], Any]) -> Format:
    """From some of the items. `read` gives None for one that fails."""
    count = len(source.dataset)
    items = [item for index in probed_indices(count) if (item := read(index)) is not None] or [source.dataset[0]]
    pairs = [(parts_to_show(item), None) if source.only_to_show else split_item(item) for item in items]
    first, label = pairs[0]
    found = Format(TASKS["unlabelled"], [], [], [])
    if isinstance(first, Mapping):
        arrays = {str(name): array for name, value in first.items() if (array := as_array(value)) is not None}
        found.inputs = options["inputs"] or [name for name in arrays if arrays[name].ndim or not source.only_to_show]
        if lacking := [name for name in found.inputs if name not in arrays] or not found.inputs:
            raise BadItem(
                f"an item needs {lacking if found.inputs else 'an array'} for the model, and has {list(first)}"
            )

        def varies(name: str) -> bool:
            lengths = {np.shape(inputs.get(name))[:1] for inputs, _ in pairs}
            return len(lengths) > 1 or (arrays[name].ndim == 1 and arrays[name].dtype.kind in "ib")

        found.varying = (
            [name for name in found.inputs if varies(name)] if options["varying"] is None else options["varying"]
        )
    named = [inputs if isinstance(inputs, Mapping) else {"input": inputs} for inputs, _ in pairs]
    found.pictures = {name: form_of(own.get(name) for own in named) for name in found.inputs or ["input"]}
    if label is None:
        return found
    names = options["classes"] or class_names_of(source.dataset)
    task = task_of(label, names) if options["task"] == "auto" else options["task"]
    found.task = TASKS[task]
    labels = (split_item(item)[1] for index in range(count) if (item := read(index)) is not None)
    if task == "regression":
        if options["task"] == "auto":
            refuse_flags_as_values(itertools.chain((own for _, own in pairs), labels))
    elif names:
        found.classes = names
    elif task == "multi_label":
        found.classes = [str(number) for number in range(np.size(as_array(label)))]  # type: ignore[arg-type]
    else:
        given: Any = (own if isinstance(own, str) else as_label(own) for own in labels if own is not None)
        found.classes = classes_among([own if isinstance(own, str) else np.unique(own) for own in given])
    return found


class Converter:
    def __init__(self, source: Source, form: Format) -> None:
        self.source = source
        self.form = form
        self.numbers = {name: number for number, name in enumerate(form.classes)}

    def __call__(self, item: Any) -> tuple[list[Array], list[tuple[str, str]]]:
        """The inputs, then any target; and the texts to show."""
        given, label = (parts_to_show(item), None) if self.source.only_to_show else split_item(item)
        texts = []
        if self.form.inputs:
            if not isinstance(given, Mapping) or any(name not in given for name in self.form.inputs):
                raise BadItem(f"it lacks one of {self.form.inputs}, which the other items have")
            arrays = [self.input(given[name], name) for name in self.form.inputs]
            others = ((name, value) for name, value in given.items() if name not in self.form.inputs)
            texts = [(str(name), str(value)) for name, value in others if isinstance(value, str | int | float)]
        else:
            arrays = [self.input(given, "input")]
        if self.source.shows_size and arrays[0].ndim > 1:
            texts.append(("pixels", f"{arrays[0].shape[-1]}x{arrays[0].shape[-2]}"))
        if self.form.task != TASKS["unlabelled"]:
            arrays.append(self.target(label))
        return arrays, texts

    def input(self, value: Any, name: str) -> Array:
        array = as_array(value)
        if array is None:
            raise BadItem(
                f"its {name} is a {type(value).__name__}; give a tensor, an array, a picture or a list of numbers"
            )
        if is_picture(value):
            return in_form(array, *self.form.pictures[name])
        if self.source.keeps_types:
            return array.astype(np.int16) if array.dtype == np.uint8 else array
        return array.astype(np.float32) if array.dtype == np.float64 else array

    def target(self, label: Any) -> Array:
        has_classes = self.form.task == TASKS["classification"]
        if has_classes and isinstance(label, str):
            if label not in self.numbers:
                raise BadItem(f'its label "{label}" is not among the classes')
            label = self.numbers[label]
        array = as_label(label)
        if array is None:
            raise BadItem(f"its label is {label!r}; give a number" + (" or a class's name" if has_classes else ""))
        if not has_classes:
            return array.astype(np.float32, copy=False).reshape(-1)
        if array.dtype.kind == "f" and not np.array_equal(array, np.trunc(array)):
            raise BadItem(f"its label {label} is not a class; give whole numbers")
        if array.size == 1 and (number := int(array.item())) < 0:
            return np.array(self.numbers.get(str(number), number))
        return array.astype(np.int64, copy=False).reshape(() if array.size == 1 else array.shape)
