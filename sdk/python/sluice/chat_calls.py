"""Checks and packs a call of Recorder.log that has chats, and shows their dataset."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sluice.calls import BadCall, Call, Packed, Packer, shape_of
from sluice.items import NO_LABEL, Array, as_numpy, class_names
from sluice.vocabulary import token_texts

BATCH_KEYS = ("labels", "input_ids", "attention_mask", "position_ids")
# The outputs of plugin_api/sluice/model.h in the host's order, with what the store takes for a missing value.
UNKNOWN_TOKEN = int(np.iinfo(np.int32).min)
OUTPUTS = {"expected": UNKNOWN_TOKEN, "token_loss": np.nan, "expected_probability": np.nan, "entropy": np.nan}
# On a CPU they stay in its cache between the passes over them. A GPU wants few calls.
LOGITS_AT_ONCE = {"cpu": 1 << 19, "other": 1 << 25}
# A chat's row in the batch, and its places there.
Segment = tuple[int, slice]


def vocabulary_of(classes: Any) -> list[str]:
    """Without one, tokens go by their numbers."""
    if hasattr(classes, "get_vocab"):
        return token_texts(classes)
    return [] if classes is None or isinstance(classes, int) else class_names(classes, None) or []


def token_outputs(logits: Any, labels: Any) -> dict[str, Any]:
    """Each is [rows, length - 1]. Labels on the CPU spare the places that have none."""
    import torch  # a loop that gives each token's loss needs none

    logits, labels = torch.as_tensor(logits).detach(), torch.as_tensor(labels)[:, 1:]
    wanted = labels != NO_LABEL if labels.is_cpu else torch.ones(labels.shape, dtype=torch.bool)
    if labels.is_cpu and ((labels[wanted] < 0) | (labels[wanted] >= logits.shape[2])).any():
        raise BadCall(f"the labels must be tokens from 0 to {logits.shape[2] - 1}, or {NO_LABEL}")
    entries = wanted.nonzero().to(logits.device, non_blocking=True)
    labels = labels.to(logits.device, non_blocking=True).clamp(min=0).long()
    found = {name: logits.new_zeros(labels.shape, dtype=torch.float32) for name in OUTPUTS}
    found["expected"] = torch.zeros_like(labels)
    at_once = max(1, LOGITS_AT_ONCE["cpu" if logits.is_cpu else "other"] // logits.shape[2])
    for some in entries.split(at_once):
        place = tuple(some.T)
        logs = logits[place].log_softmax(1, dtype=torch.float32).clamp_(min=-1e30)  # which keeps 0 * log 0 at 0
        # NumPy's is vectorized, and ten times as fast.
        expected = torch.from_numpy(logs.numpy().argmax(1)) if logs.is_cpu else logs.argmax(1)
        chosen = logs.gather(1, torch.stack([labels[place], expected], 1))
        found["expected"][place] = expected
        found["token_loss"][place] = -chosen[:, 0]
        found["expected_probability"][place] = chosen[:, 1].exp()
        found["entropy"][place] = -logs.exp().mul_(logs).sum(1)
    return found


def packed_segments(positions: Array) -> list[Segment]:
    """A new one begins wherever the positions start over."""
    segments = []
    for row, own in enumerate(positions):
        bounds = [0, *(np.flatnonzero(own[1:] == 0) + 1).tolist(), len(own)]
        segments += [(row, slice(*pair)) for pair in itertools.pairwise(bounds)]
    return segments


def has_answer(labels: Array) -> bool:
    return bool((labels[1:] != NO_LABEL).any())


def _segments_in(batch: Mapping[str, Array], count: int) -> list[Segment]:
    labels = batch["labels"]
    if "position_ids" in batch:
        segments = packed_segments(np.broadcast_to(batch["position_ids"], labels.shape))
        for own in ([one for one in segments if has_answer(labels[one])], segments):
            if len(own) == count:
                return own
    if len(labels) != count:
        raise BadCall(
            f"there are {count} indices, for {len(labels)} rows of labels; give one for each chat, and for rows of "
            'several chats the batch\'s "position_ids"'
        )
    starts = batch["attention_mask"].astype(bool).argmax(1).tolist() if "attention_mask" in batch else [0] * count
    return [(row, slice(start, None)) for row, start in enumerate(starts)]


class ChatPacker(Packer):
    def check_shapes(self, call: Call) -> None:
        """It also reduces the logits where they are, since they are too large to copy."""
        given = call.labels if isinstance(call.labels, Mapping) else {"labels": call.labels}
        batch = {key: given[key] for key in BATCH_KEYS if given.get(key) is not None}
        if call.answers is None or "labels" not in batch or len(shape_of(batch["labels"])) != 2:
            raise BadCall('give the logits, and the labels as [rows, length] or the whole batch with its "labels"')
        rows, length = shape_of(batch["labels"])
        if "attention_mask" in batch and len(shape_of(batch["attention_mask"])) != 2:
            del batch["attention_mask"]  # one for each pair of places
        for key, values in batch.items():
            if tuple(shape_of(values)) not in [(rows, length), *[(1, length)] * (key == "position_ids")]:
                raise BadCall(f'"{key}" has the shape {list(shape_of(values))}, but the labels {[rows, length]}')
        self.check_indices_and_extras(call)
        answers = call.answers
        if isinstance(answers, Mapping) and "token_loss" not in answers:
            answers = answers.get("logits")
        if isinstance(answers, Mapping):
            answers = {name: answers[name] for name in OUTPUTS if name in answers}
            for name, values in answers.items():
                if tuple(shape_of(values)) not in [(rows, length), (rows, length - 1)]:
                    raise BadCall(f'"{name}" has the shape {list(shape_of(values))}, not {[rows, length - 1]}')
        elif len(shape_of(answers)) == 3 and tuple(shape_of(answers)[:2]) == (rows, length):
            answers = token_outputs(answers, batch["labels"])
        else:
            raise BadCall(
                f"the logits have the shape {list(shape_of(answers))}, not [{rows}, {length}, vocabulary]; give them "
                'and the labels unshifted, or else a dict with "token_loss"'
            )
        call.answers, call.labels = [answers], [batch]

    def pack(self, call: Call) -> Packed:
        batch = {key: as_numpy(values) for key, values in call.labels[0].items()}
        labels = batch["labels"]
        if labels.dtype.kind not in "iu" or ((labels < 0) & (labels != NO_LABEL)).any():
            raise BadCall(f"the labels must be tokens, or {NO_LABEL} where nothing is trained on")
        indices = self.indices(call)
        segments = _segments_in(batch, len(indices))
        is_kept = np.array([has_answer(labels[segment]) for segment in segments])
        self.unlabelled += int((~is_kept).sum())
        segments = list(itertools.compress(segments, is_kept))
        length = max((len(labels[segment]) for segment in segments), default=1)

        def by_chat(values: Any, padding: float) -> Array:
            rows = np.full((len(segments), length), padding, np.int64 if isinstance(padding, int) else np.float32)
            if values is not None:
                values = as_numpy(values)
                values = np.pad(values, [(0, 0), (labels.shape[1] - values.shape[1], 0)])
                for row, segment in zip(rows, segments, strict=True):
                    row[: len(values[segment])] = values[segment]
            return rows

        targets = by_chat(labels, NO_LABEL)
        targets[:, 0] = NO_LABEL
        outputs = {name: by_chat(call.answers[0].get(name), missing) for name, missing in OUTPUTS.items()}
        losses = np.zeros(len(indices), np.float32)
        losses[is_kept] = outputs["token_loss"].mean(1, where=targets != NO_LABEL)
        sizes, extras = self.extras(call, losses if call.losses is None else call.losses, is_kept)
        parts = [indices[is_kept], by_chat(batch.get("input_ids"), -1), targets, *outputs.values()]
        return (len(segments), length, *sizes), b"".join(part.tobytes() for part in parts) + extras


def _said_in(turns: Any, roles: Sequence[str] | None = None) -> str:
    if not isinstance(turns, list):
        return "" if turns is None else str(turns)
    return "\n\n".join(str(turn.get("content") or "") for turn in turns if not roles or turn.get("role") in roles)


class ShownChats:
    """Each item as the dataset `chat` shows one: its tokens, its prompt and its answer, and then its other columns."""

    def __init__(self, dataset: Any, vocabulary: Sequence[str]) -> None:
        self.dataset = dataset
        self.vocabulary = vocabulary

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        item = self.dataset[index]
        if not isinstance(item, Mapping):
            return item
        rest = {key: value for key, value in item.items() if isinstance(value, str | int | float)}
        tokens = {"input_ids": item["input_ids"]} if "input_ids" in item else {}
        if isinstance(item.get("messages"), list):
            texts = _said_in(item["messages"], ("user", "tool")), _said_in(item["messages"], ("assistant",))
        elif "prompt" in item and "completion" in item:
            texts = _said_in(item["prompt"], ("user", "tool", "assistant")), _said_in(item["completion"])
        elif tokens and self.vocabulary:
            ids = as_numpy(item["input_ids"])
            is_real = as_numpy(item.get("attention_mask", np.ones_like(ids))) != 0
            is_trained = as_numpy(item.get("labels", ids)) != NO_LABEL
            texts = self._text_of(ids[is_real & ~is_trained]), self._text_of(ids[is_real & is_trained])
        else:
            return tokens | rest
        rest = {key: value for key, value in rest.items() if key not in ("prompt", "completion", "answer")}
        return {**tokens, "prompt": texts[0], "answer": texts[1], **rest}

    def _text_of(self, tokens: Array) -> str:
        return "".join(self.vocabulary[token] for token in tokens.tolist() if token < len(self.vocabulary))
