"""Checks and packs a call of Recorder.log that has a tag for each word, and shows their dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sluice.calls import BadCall, Call, Packed, Packer, shape_of
from sluice.items import NO_LABEL, Array, as_numpy, label_key, tags_key

WORD_KEYS = ("tokens", "words")


def word_places(labels: Any) -> list[int]:
    """The positions that have a tag. Each counts as one word."""
    return np.flatnonzero(np.asarray(labels) != NO_LABEL).tolist()


class TagPacker(Packer):
    def __init__(self, task: str, classes: Sequence[str], counts: dict[str, int | None], outputs: str) -> None:
        super().__init__(task, classes, counts, outputs)
        # By split, as the loop last got them. A word that they discard has no label, but keeps its place.
        self.edits: dict[str, dict[int, dict[int, int]]] = {}

    def places(self, split: str, index: int, count: int) -> Array:
        gone = [word for word, tag in self.edits.get(split, {}).get(index, {}).items() if tag == NO_LABEL]
        return np.setdiff1d(np.arange(count + len(gone)), gone)[:count] if gone else np.arange(count)

    def check_shapes(self, call: Call) -> None:
        if call.answers is None or call.labels is None:
            raise BadCall("give the logits as [sentences, length, classes], and the labels as [sentences, length]")
        of_words = call.embeddings if call.embeddings is not None and len(shape_of(call.embeddings)) == 3 else None
        rows = self.check_indices_and_extras(call if of_words is None else replace(call, embeddings=of_words[:, 0]))
        labels, answers = tuple(shape_of(call.labels)), tuple(shape_of(call.answers))
        if len(labels) != 2 or labels[0] != rows:
            raise BadCall(f"the labels have the shape {list(labels)}, not [{rows}, length]; pad them with {NO_LABEL}")
        if answers not in [(*labels, self.width), (rows, self.width, labels[1])]:
            raise BadCall(f"the logits have the shape {list(answers)}, but the labels need {[*labels, self.width]}")
        if of_words is not None and tuple(shape_of(of_words)[:2]) != labels:
            raise BadCall(f"the embeddings have the shape {list(shape_of(of_words))}, not {[*labels, 'width']}")

    def pack(self, call: Call) -> Packed:
        """As host/tasks/tags/tags.cpp reads it, with each sentence's words moved to its front."""
        labels, answers = as_numpy(call.labels), as_numpy(call.answers)
        if answers.shape != (*labels.shape, self.width):
            answers = answers.transpose(0, 2, 1)
        is_word = labels != NO_LABEL
        tags = labels[is_word]
        if tags.dtype.kind not in "iu" or ((tags < 0) | (tags >= self.width)).any():
            tags = self.class_numbers(tags.tolist())
        is_kept = is_word.any(1)
        self.unlabelled += int((~is_kept).sum())
        indices, counts = self.indices(call)[is_kept], is_word.sum(1)[is_kept]
        if len(indices) == 0:
            return (0,), b""
        places = [self.places(call.split, index, count) for index, count in zip(indices.tolist(), counts.tolist())]
        lengths = [int(own[-1]) + 1 for own in places]
        filled = (np.repeat(np.arange(len(indices)), counts), np.concatenate(places))

        def by_word(values: Array, padding: int, kind: type) -> Array:
            rows: Array = np.full((len(indices), max(lengths), *values.shape[1:]), padding, kind)
            rows[filled] = values
            return rows

        try:
            logits = self.outputs[call.split].as_logits(
                answers[is_word].astype(np.float32), call.epoch, is_softmax=True
            )
        except ValueError as problem:
            raise BadCall(problem) from None
        losses = call.losses
        if losses is None:
            each = np.logaddexp.reduce(logits, 1) - logits[np.arange(len(tags)), tags]
            losses = np.zeros(len(labels), np.float32)
            losses[is_kept] = by_word(each, 0, np.float32).sum(1) / counts
        parts = [by_word(tags, NO_LABEL, np.int64), by_word(logits, 0, np.float32)]
        if call.embeddings is not None and len(shape_of(call.embeddings)) == 3:
            parts.append(by_word(as_numpy(call.embeddings)[is_word], 0, np.float32))
            call.embeddings = None
        sizes, extras = self.extras(call, losses, is_kept)
        widths = np.array([*lengths, parts[2].shape[2] if len(parts) > 2 else 0], np.int64)
        return (*parts[0].shape, *sizes), b"".join(part.tobytes() for part in (indices, widths, *parts)) + extras


def _words_in(item: Mapping[str, Any], tokenizer: Any) -> list[str] | None:
    """The item's own words if it has one for each tag, and else what its tokens spell from each tag to the next."""
    labels = item.get(label_key(item) or tags_key(item) or "")
    places = None if labels is None else word_places(labels)
    own = next((item[key] for key in WORD_KEYS if isinstance(item.get(key), list | tuple)), None)
    can_decode = places is not None and tokenizer is not None and "input_ids" in item
    if own is not None and not (can_decode and len(own) != len(places or ())):
        return [str(word) for word in own]
    if places is None or not can_decode:
        return None
    ids = as_numpy(item["input_ids"]).tolist()
    ends = [*places[1:], len(ids)]
    return [tokenizer.decode(ids[first:end], skip_special_tokens=True).strip() for first, end in zip(places, ends)]


class ShownSentences:
    """Each item as the dataset `tags` shows one: its words, and then its other columns."""

    def __init__(self, dataset: Any, tokenizer: Any = None) -> None:
        self.dataset = dataset
        self.tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        item = self.dataset[index]
        if isinstance(item, tuple | list) and len(item) > 0:
            has_words = isinstance(item[0], tuple | list) and all(isinstance(word, str) for word in item[0])
            item = {"tokens" if has_words else "input_ids": item[0]}
        if not isinstance(item, Mapping):
            return item
        words = _words_in(item, self.tokenizer) or []
        shown = {"words": " ".join(word.replace(" ", "\N{NO-BREAK SPACE}") for word in words)}
        shown |= {key: value for key, value in item.items() if isinstance(value, str | int | float) and key != "words"}
        return shown | ({"input_ids": item["input_ids"]} if "input_ids" in item else {})
