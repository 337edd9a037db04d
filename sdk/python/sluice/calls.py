"""Checks a call of Recorder.log, and packs it as host/recorder/logged_batch.cpp expects."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sluice.items import NO_LABEL, Array, as_numpy
from sluice.probabilities import Outputs

HEADER = struct.Struct("=8q")
# Commands that read a run take memory for every index up to the highest.
MOST_SAMPLES = 100_000_000
# The end of a call's header, and its data.
Packed = tuple[tuple[int, ...], bytes]
# The names of the store's own columns, and of those that the bundled signals record.
RESERVED = {"", ".", "index", "epoch", "step", "sample", "instance", "loss", "label", "prediction"}
OF_SIGNALS = {
    "classification": {
        "confidence",
        "margin",
        "el2n",
        "rival",
        "second_rival",
        "rival_confidence",
        "second_rival_confidence",
    },
    "multi_label": {"labels", "probabilities"},
    "chat": {"tokens", "prompt"},
}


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
    columns: Mapping[str, Any]

    def values(self) -> list[Any]:
        """Boxes come as a dict for each photo, and chats as one for the batch."""
        if isinstance(self.answers, list) and self.answers and isinstance(self.answers[0], dict):
            boxes = [value for photo in (*self.answers, *self.labels) for value in photo.values()]
            return [self.indices, self.losses, self.embeddings, *self.columns.values(), *boxes]
        return [self.indices, self.answers, self.labels, self.losses, self.embeddings, *self.columns.values()]

    def has_extras(self) -> bool:
        return self.losses is not None or self.embeddings is not None or self.columns != {}

    def __str__(self) -> str:
        return f"call {self.number} of log (epoch {self.epoch}, {self.split})"


def shape_of(value: Any) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else np.shape(value)  # type: ignore[no-any-return]


def _floats(value: Any) -> Array:
    return as_numpy(value).astype(np.float32, copy=False)


class Packer:
    def __init__(self, task: str, classes: Sequence[str], counts: dict[str, int | None], outputs: str) -> None:
        self.task = task
        self.classes = {name: number for number, name in enumerate(classes)}
        self.width = len(classes) or 1
        self.limits = {split: count or MOST_SAMPLES for split, count in counts.items()}
        self.outputs = {split: Outputs("logits" if task == "regression" else outputs) for split in counts}
        self.embedding_width: int | None = None
        self.unlabelled = 0
        self.has_packed = False
        self.good_shapes: tuple[Any, ...] = ()

    def check_indices_and_extras(self, call: Call) -> int:
        """Returns the number of samples."""
        indices = tuple(shape_of(call.indices))
        if len(indices) != 1:
            raise BadCall(f"the indices have the shape {list(indices)}; give one for each sample")
        rows = indices[0]
        if call.losses is not None and tuple(shape_of(call.losses)) not in [(rows,), (rows, 1)]:
            raise BadCall(f'the loss has the shape {list(shape_of(call.losses))}, not [{rows}]; use reduction="none"')
        if call.embeddings is not None:
            shape = tuple(shape_of(call.embeddings))
            if len(shape) != 2 or shape[0] != rows or shape[1] == 0 or self.embedding_width not in (None, shape[1]):
                raise BadCall(
                    f"the embeddings have the shape {list(shape)}, not [{rows}, {self.embedding_width or 'width'}]"
                )
            self.embedding_width = shape[1]
        if not isinstance(call.columns, Mapping):
            raise BadCall('the columns must be a dict, as in columns={"name": values}')
        for name, values in call.columns.items():
            if not isinstance(name, str) or "/" in name or not name.isprintable():
                raise BadCall(f"{name!r} cannot name a column; use a text without a slash")
            if name in RESERVED or name in OF_SIGNALS.get(self.task, ()):
                raise BadCall(f"the name {name!r} is taken by a column of Sluice's own; choose another")
            if tuple(shape_of(values)) not in [(rows,), (rows, 1)]:
                raise BadCall(
                    f"the column {name!r} has the shape {list(shape_of(values))}, not [{rows}]; give one per sample"
                )
        return rows

    @staticmethod
    def extras(call: Call, losses: Any, kept: Array | None = None) -> Packed:
        """What follows the answers, for the samples that are `kept`."""
        rows = slice(None) if kept is None else kept
        parts = [_floats(values)[rows].tobytes() for values in (losses, call.embeddings) if values is not None]
        for name, given in call.columns.items():
            if (values := as_numpy(given)).dtype.kind not in "biuf":
                raise BadCall(f"the column {name!r} is of the type {values.dtype}; give a number for each sample")
            parts += [struct.pack("=q", len(name.encode())), name.encode(), values[rows].astype(np.float64).tobytes()]
        embedding_width = 0 if call.embeddings is None else shape_of(call.embeddings)[1]
        return (losses is not None, embedding_width, len(call.columns)), b"".join(parts)

    def check_shapes(self, call: Call) -> None:
        """It reads no values, and so never waits for a device."""
        if call.answers is None or call.labels is None:
            raise BadCall('give the outputs and the labels; or the Recorder task="custom", to log only a loss')
        shapes = (shape_of(call.indices), shape_of(call.answers), shape_of(call.labels))
        if shapes == self.good_shapes and not call.has_extras():
            return
        rows = self.check_indices_and_extras(call)
        answers, labels = map(tuple, shapes[1:])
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
        self.good_shapes = shapes

    def indices(self, call: Call) -> Array:
        indices = as_numpy(call.indices)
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
        labels = as_numpy(call.labels)
        if self.task == "multi_label" and not np.isin(labels, (0, 1)).all():
            raise BadCall("the labels must have a 0 or a 1 for each class")
        if self.task != "classification":
            return _floats(labels), None
        numbers = labels.reshape(-1).tolist()
        if labels.dtype.kind in "iub" and min(numbers) >= 0 and max(numbers) < self.width:
            return labels.astype(np.int64, copy=False), None
        labels = self.class_numbers(numbers, also=(NO_LABEL,))
        return labels, labels != NO_LABEL if NO_LABEL in labels else None

    def class_numbers(self, labels: list[Any], also: tuple[int, ...] = ()) -> Array:
        """From names or numbers. Those in `also` pass though they are no class."""
        numbers = [self.classes.get(label, label) for label in labels]
        for label in numbers:
            if label not in also and label not in range(self.width):
                raise BadCall(f"unknown class {label!r}; the Recorder has {self.width} classes, numbered from 0")
        return np.array(numbers, np.int64)

    def logits(self, call: Call) -> Array:
        answers = _floats(call.answers)
        has_one_for_two = answers.size != len(answers) * self.width
        is_softmax = self.task == "classification" and not has_one_for_two
        try:
            answers = self.outputs[call.split].as_logits(answers, call.epoch, is_softmax=is_softmax)
        except ValueError as problem:
            raise BadCall(problem) from None
        return np.stack([np.zeros(len(answers), np.float32), answers.reshape(-1)], 1) if has_one_for_two else answers

    def pack(self, call: Call) -> Packed:
        """The values must be on the CPU."""
        indices, (labels, is_labelled) = self.indices(call), self.labels(call)
        if not self.has_packed:
            pairs = {*zip(indices.tolist(), map(str, labels.tolist()), strict=True)}
            if len(pairs) > len({*indices.tolist()}):
                raise BadCall("one index has several labels; give each sample's position in the dataset")
            self.has_packed = True
        parts = [indices, labels, self.logits(call)]
        sizes, extras = self.extras(call, call.losses, is_labelled)
        if is_labelled is not None:
            self.unlabelled += int((~is_labelled).sum())
            parts = [part[is_labelled] for part in parts]
        return (len(parts[0]), self.width, *sizes), b"".join([part.tobytes() for part in parts]) + extras


class LossPacker(Packer):
    """For the task "custom"."""

    def check_shapes(self, call: Call) -> None:
        if call.losses is None or call.answers is not None or call.labels is not None:
            raise BadCall('the task "custom" takes no outputs or labels, but a loss: log(indices, loss=losses)')
        self.check_indices_and_extras(call)

    def pack(self, call: Call) -> Packed:
        sizes, extras = self.extras(call, call.losses)
        return (len(call.indices), 0, *sizes), self.indices(call).tobytes() + extras


def framed(call: Call, step: int, packed: Packed) -> bytes:
    sizes, data = packed
    return HEADER.pack(call.split != "train", call.epoch, step, *sizes) + data if sizes[0] else b""


class Shortcut:
    """Packs calls that are just like one that was good: classes, in dense tensors on the CPU.

    Between two calls a training step empties the processor's caches, so each line of Python here takes a microsecond.
    """

    def __init__(self, call: Call, packer: Packer) -> None:
        self.kinds = self.kinds_of(call.indices, call.answers, call.labels)
        self.split = call.split
        rows = len(call.indices)
        # As one long number, all indices and labels are checked in one sum, which sets the top bit of any too high.
        limits = np.repeat(np.array([packer.limits[call.split], packer.width], np.uint64), rows)
        self.room = int.from_bytes((np.uint64(1 << 63) - limits).tobytes(), "little")
        self.top_bits = int.from_bytes(np.full(2 * rows, 1 << 63, np.uint64).tobytes(), "little")
        self.sizes = (rows, packer.width, 0, 0, 0)
        self.logits_at = (ctypes.c_char * (4 * rows * packer.width)).from_address
        self.numbers_at = (ctypes.c_char * (8 * rows)).from_address

    @staticmethod
    def kinds_of(indices: Any, logits: Any, labels: Any) -> tuple[Any, ...]:
        are_dense = indices.is_contiguous() and logits.is_contiguous() and labels.is_contiguous()
        are_here = indices.is_cpu and logits.is_cpu and labels.is_cpu
        return (
            are_dense and are_here,
            indices.dtype,
            logits.dtype,
            labels.dtype,
            indices.shape,
            logits.shape,
            labels.shape,
        )

    @staticmethod
    def after(call: Call, packer: Packer) -> Shortcut | None:
        tensor = getattr(sys.modules.get("torch"), "Tensor", None)
        is_plain = packer.task == "classification" and not call.has_extras()
        is_plain = is_plain and packer.outputs[call.split].kind == "logits"
        if not is_plain or {type(call.indices), type(call.answers), type(call.labels)} != {tensor}:
            return None
        shortcut = Shortcut(call, packer)
        is_plain = list(map(str, shortcut.kinds[:4])) == ["True", "torch.int64", "torch.float32", "torch.int64"]
        return shortcut if is_plain and call.answers.shape[1:] == (packer.width,) else None

    def framed(self, indices: Any, logits: Any, labels: Any, epoch: int, step: int) -> bytes | None:
        """None for a call that must go the long way, which also tells what is wrong with it."""
        try:
            if self.kinds_of(indices, logits, labels) != self.kinds:
                return None
        except AttributeError:
            return None
        numbers = self.numbers_at(indices.data_ptr()).raw + self.numbers_at(labels.data_ptr()).raw
        joined = int.from_bytes(numbers, "little")
        if (joined + self.room | joined) & self.top_bits:
            return None
        header = HEADER.pack(self.split != "train", epoch, step, *self.sizes)
        return header + numbers + self.logits_at(logits.data_ptr()).raw
