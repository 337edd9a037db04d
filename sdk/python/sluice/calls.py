"""Checks a call of Recorder.log, and packs it as host/recorder/logged_batch.cpp expects."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sluice.items import Array

HEADER = struct.Struct("=7q")
NO_LABEL = -100
# Commands that read a run take memory for every index up to the highest.
MOST_SAMPLES = 100_000_000
# The end of a call's header, and its data.
Packed = tuple[tuple[int, ...], bytes]


class BadCall(ValueError):
    pass


@dataclass(slots=True)
class Call:
    """The values are tensors, arrays or lists."""

    number: int
    split: str
    epoch: int
    indices: Any
    answers: Any
    labels: Any
    losses: Any
    embeddings: Any

    def __str__(self) -> str:
        return f"call {self.number} of log (epoch {self.epoch}, {self.split})"


def _array(value: Any) -> Array:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    try:
        array: Array = value.numpy(force=True)
    except TypeError:  # NumPy has no bfloat16
        array = value.detach().float().numpy()
    return array


def _shape(value: Any) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else np.shape(value)  # type: ignore[no-any-return]


def _floats(value: Any) -> Array:
    return _array(value).astype(np.float32, copy=False)


class Packer:
    def __init__(self, task: str, classes: Sequence[str], counts: dict[str, int | None]) -> None:
        self.task = task
        self.classes = {name: number for number, name in enumerate(classes)}
        self.width = len(classes) or 1
        self.limits = {split: count or MOST_SAMPLES for split, count in counts.items()}
        self.embedding_width: int | None = None
        self.unlabelled = 0
        self.good_shapes: tuple[Any, ...] = ()

    def check_shapes(self, call: Call) -> None:
        """It reads no values, and so never waits for a device."""
        shapes = (_shape(call.indices), _shape(call.answers), _shape(call.labels))
        if shapes == self.good_shapes and call.losses is None and call.embeddings is None:
            return
        indices, answers, labels = map(tuple, shapes)
        if len(indices) != 1:
            raise BadCall(f"the indices have the shape {list(indices)}; give one for each sample")
        rows = indices[0]
        single = [(rows,), (rows, 1)]
        takes_one_answer = self.task == "regression" or (self.task == "classification" and self.width == 2)
        if answers != (rows, self.width) and not (takes_one_answer and answers in single):
            raise BadCall(
                f"the outputs have the shape {list(answers)}, but {rows} indices and "
                f"{f'{self.width} classes' if self.classes else 'a regression'} need {[rows, self.width]}"
            )
        if labels not in ([(rows, self.width)] if self.task == "multi_label" else single):
            fix = (
                'give a class for each, or the Recorder task="multi_label"'
                if self.task == "classification"
                else "check them"
            )
            raise BadCall(f"the labels have the shape {list(labels)}, for {rows} indices; {fix}")
        if call.losses is not None and tuple(_shape(call.losses)) not in single:
            raise BadCall(f'the loss has the shape {list(_shape(call.losses))}, not [{rows}]; use reduction="none"')
        if call.embeddings is not None:
            shape = tuple(_shape(call.embeddings))
            if len(shape) != 2 or shape[0] != rows or shape[1] == 0 or self.embedding_width not in (None, shape[1]):
                raise BadCall(
                    f"the embeddings have the shape {list(shape)}, not [{rows}, {self.embedding_width or 'width'}]"
                )
            self.embedding_width = shape[1]
        self.good_shapes = shapes

    def indices(self, call: Call) -> Array:
        indices = _array(call.indices)
        if indices.dtype.kind not in "iu":
            raise BadCall(f"the indices are of the type {indices.dtype}; give each sample's position in the dataset")
        numbers = indices.tolist()
        limit = self.limits[call.split]
        if min(numbers) < 0 or max(numbers) >= limit:
            bad = min(numbers) if min(numbers) < 0 else max(numbers)
            raise BadCall(f"the index {bad} is not from 0 to {limit - 1}; give each sample's position in the dataset")
        return indices.astype(np.int64, copy=False)

    def labels(self, call: Call) -> tuple[Array, Array | None]:
        """Also which samples have a label, unless all have."""
        labels = _array(call.labels)
        if self.task == "multi_label" and not np.isin(labels, (0, 1)).all():
            raise BadCall("the labels must have a 0 or a 1 for each class")
        if self.task != "classification":
            return _floats(labels), None
        numbers = labels.reshape(-1).tolist()
        if labels.dtype.kind in "iub" and min(numbers) >= 0 and max(numbers) < self.width:
            return labels.astype(np.int64, copy=False), None
        numbers = [self.classes.get(label, label) for label in numbers]
        for label in numbers:
            if label != NO_LABEL and label not in range(self.width):
                raise BadCall(f"unknown class {label!r}; the Recorder has {self.width} classes, numbered from 0")
        labels = np.array(numbers, np.int64)
        return labels, labels != NO_LABEL if NO_LABEL in numbers else None

    def pack(self, call: Call) -> Packed:
        """The values must be on the CPU."""
        answers = _floats(call.answers)
        if answers.size != len(answers) * self.width:  # one logit for two classes
            answers = np.stack([np.zeros(len(answers), np.float32), answers.reshape(-1)], 1)
        labels, is_labelled = self.labels(call)
        parts = [self.indices(call), labels, answers]
        parts += [_floats(values) for values in (call.losses, call.embeddings) if values is not None]
        if is_labelled is not None:
            self.unlabelled += int((~is_labelled).sum())
            parts = [part[is_labelled] for part in parts]
        embedding_width = 0 if call.embeddings is None else parts[-1].shape[1]
        sizes = (len(parts[0]), self.width, call.losses is not None, embedding_width)
        return sizes, b"".join([part.tobytes() for part in parts])


def framed(call: Call, step: int, packed: Packed) -> bytes:
    sizes, data = packed
    return HEADER.pack(call.split != "train", call.epoch, step, *sizes) + data if data else b""
