"""Records a Hugging Face `Trainer`, or TRL's `SFTTrainer`, that trains a causal language model."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from sluice.chat_calls import BATCH_KEYS, UNKNOWN_TOKEN, has_answer, packed_segments, token_outputs
from sluice.errors import InputError
from sluice.huggingface import Recording
from sluice.marked_loader import INDEX_KEY
from sluice.recorder import Recorder, Split

# A fused head names no likeliest token, so it is worked out for one place in so many: those with the highest loss.
PLACES_FOR_EACH_EXPECTED = 16


class Unpacked:
    """The chats in the rows that TRL has packed, one row's after another's."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self.firsts = np.cumsum([0, *map(len, rows["seq_lengths"])])

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def __getitem__(self, index: int) -> dict[str, Any]:
        row = int(np.searchsorted(self.firsts, index, "right")) - 1
        packed, place = self.rows[row], index - self.firsts[row]
        start = sum(packed["seq_lengths"][:place])
        end = start + packed["seq_lengths"][place]
        return {key: packed[key][start:end] for key in ("input_ids", "labels") if key in packed}


class Prepared:
    """The user's own rows, with the tokens that SFTTrainer makes of them. It drops, shuffles and packs rows without
    keeping their numbers, so they are found again by those tokens."""

    def __init__(self, trainer: Any, given: Any, name: str) -> None:
        self.given = given
        numbered = given.add_column(INDEX_KEY, list(range(len(given))))
        formatter = getattr(trainer, "_formatting_func", None)
        self.rows = trainer._prepare_dataset(numbered, trainer.processing_class, trainer.args, False, formatter, name)
        self.places = {index: place for place, index in enumerate(self.rows[INDEX_KEY])}

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = self.rows[self.places[index]] if index in self.places else {**self.given[index], "input_ids": [0]}
        return {key: value for key, value in item.items() if key != INDEX_KEY}

    def indices_of(self, chats: Any) -> list[int | None]:
        with_tokens: dict[int, deque[int]] = defaultdict(deque)
        for index, tokens in zip(self.rows[INDEX_KEY], self.rows["input_ids"], strict=True):
            with_tokens[hash(tuple(tokens))].append(index)
        alike = (with_tokens[hash(tuple(chats[place]["input_ids"]))] for place in range(len(chats)))
        return [indices.popleft() if indices else None for indices in alike]


class Chats:
    """Which samples each row of one of the Trainer's datasets holds."""

    def __init__(self, trainer: Any, rows: Any, given: Any, name: str) -> None:
        self.is_packed = "seq_lengths" in (getattr(rows, "column_names", None) or ())
        chats = Unpacked(rows) if self.is_packed else rows
        self.firsts = chats.firsts if self.is_packed else range(len(rows) + 1)
        self.dataset = chats if given is None or given is rows else given
        self.indices: Any = range(len(chats))
        if self.dataset is not chats and hasattr(trainer, "_prepare_dataset") and hasattr(given, "add_column"):
            self.dataset = Prepared(trainer, given, name)
            self.indices = self.dataset.indices_of(chats)
        elif self.is_packed and name == "train" and trainer.is_world_process_zero():
            print(
                "sluice: the chats are numbered in their packed order; for your own, give record dataset=",
                file=sys.stderr,
            )

    def in_batch(self, rows: list[int], batch: dict[str, Any]) -> list[int]:
        """The samples, as Recorder.log takes them. It takes positions out of the batch that do not part samples."""
        by_row = [self.indices[self.firsts[row] : self.firsts[row + 1]] for row in rows]
        labels = batch["labels"].numpy()
        if "position_ids" not in batch or (len(labels) == len(rows) and not self.is_packed):
            batch.pop("position_ids", None)
            found = list(itertools.chain(*by_row))
        else:
            segments = packed_segments(batch["position_ids"].numpy())
            by_row = by_row if len(labels) == len(rows) else [list(itertools.chain(*by_row))]
            found = []
            for indices, (_, own) in zip(by_row, itertools.groupby(segments, lambda one: one[0]), strict=True):
                # Any further segment is padding.
                found += [index for index, one in zip(indices, own, strict=False) if has_answer(labels[one])]
        if None in found:
            raise InputError(
                "a chat that is trained on is not in the dataset that record was given, as when packing splits chats; "
                'give it the one that the Trainer got, with the packing_strategy "bfd", or leave it out'
            )
        return found


def _language_model(model: Any) -> Any:
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _from_fused_head(outputs: Any, labels: torch.Tensor, hidden: torch.Tensor | None, head: Any) -> dict[str, Any]:
    """Prompt tuning puts tokens of its own in front, so the last places are the batch's."""
    places = labels.shape[1] - 1
    losses = -outputs["log_probs"].detach()[:, -places:].float()
    found = {"token_loss": losses}
    if outputs.get("entropy") is not None:
        found["entropy"] = outputs["entropy"].detach()[:, -places:]
    expected = torch.full_like(losses, UNKNOWN_TOKEN, dtype=torch.int64)
    weight = getattr(head, "weight", None)
    if hidden is not None and type(weight) is torch.nn.Parameter and weight.shape[1:] == hidden.shape[2:]:  # unsharded
        worst = losses.flatten().topk(-(-losses.numel() // PLACES_FOR_EACH_EXPECTED)).indices
        states = hidden.detach()[:, -places - 1 : -1][worst // places, worst % places].to(weight)
        logits = torch.nn.functional.linear(states, weight, head.bias)
        expected.view(-1)[worst] = logits.argmax(1).to(expected.device)
    if outputs.get("is_top1") is not None:
        is_top = outputs["is_top1"][:, -places:].bool()
        expected = torch.where(is_top, labels[:, 1:].to(expected.device, non_blocking=True), expected)
        found["expected_probability"] = torch.where(is_top, (-losses).exp(), torch.nan)
    return found | {"expected": expected}


class ChatRecording(Recording):
    chats: dict[str, Chats]

    def step(self, split: Split, take_step: Any, model: Any, inputs: Any) -> Any:
        rows = inputs.pop(INDEX_KEY, None)
        if rows is None or (inputs.get("labels") is None and split == "val"):
            return take_step()
        if inputs.get("labels") is None:
            raise InputError('to be recorded, a batch needs "labels"; have the collator add them')
        # The Trainer has just waited for the step before, so these copies hold nothing up.
        batch = {key: inputs[key].to("cpu", copy=True) for key in BATCH_KEYS if torch.is_tensor(inputs.get(key))}
        rows = rows.tolist()
        result, found = self._watch(take_step, model, batch["labels"])
        self.recorder = self.recorder or self._open()
        indices = self.chats[split].in_batch(rows, batch)
        step = self.trainer.state.global_step
        self.recorder.log(np.array(indices, np.int64), found, batch, epoch=self.epoch, split=split, step=step)
        return result

    def _watch(self, take_step: Any, model: Any, labels: torch.Tensor) -> tuple[Any, dict[str, Any]]:
        """Logits are reduced as soon as they are there, so that they live no longer than they would."""
        inner = _language_model(self.trainer.model)
        found: dict[str, Any] = {}
        hidden: list[torch.Tensor] = []

        def keep_hidden(_backbone: Any, _arguments: Any, outputs: Any) -> None:
            if isinstance(outputs, Mapping) and "last_hidden_state" in outputs:
                hidden[:] = [outputs["last_hidden_state"].detach()]

        @torch.no_grad()
        def reduce_first(_model: Any, _arguments: Any, outputs: Any) -> None:
            if not isinstance(outputs, Mapping):
                parts = outputs if isinstance(outputs, tuple | list) else [outputs]
                outputs = {"logits": next((one for one in parts if torch.is_tensor(one) and one.dim() == 3), None)}
            if not found and outputs.get("logits") is not None:
                found.update(token_outputs(outputs["logits"][:, -labels.shape[1] :], labels))
            elif not found and outputs.get("log_probs") is not None:
                found.update(_from_fused_head(outputs, labels, next(iter(hidden), None), inner.get_output_embeddings()))
            hidden.clear()

        with contextlib.ExitStack() as hooks:
            hooks.enter_context(model.register_forward_hook(reduce_first))
            if getattr(inner, "base_model", inner) is not inner:
                hooks.enter_context(inner.base_model.register_forward_hook(keep_hidden))
            result = take_step()
        self.logits = None
        if not found:
            raise InputError(
                "the model gives neither logits nor each token's log-probability, as with Liger's fused loss; "
                "switch that off, or use TRL's SFTTrainer"
            )
        return result, found

    def _open(self) -> Recorder:
        trainer, options = self.trainer, self.options
        rows = trainer.train_dataset
        # The loader's may lack the texts. But a subclass may also have made it of other samples.
        if not hasattr(rows, "__len__") or len(rows) != len(self.train_loader.dataset):
            rows = self.train_loader.dataset
        self.chats = {"train": Chats(trainer, rows, options.get("dataset"), "train")}
        if hasattr(self.val, "__len__"):
            self.chats["val"] = Chats(trainer, self.val, options.get("val"), "eval")
        holders = (trainer.processing_class, trainer.data_collator)
        tokenizers = [getattr(holder, "tokenizer", holder) for holder in holders]
        found: dict[str, Any] = {
            "task": "chat",
            "classes": next((own for own in tokenizers if hasattr(own, "get_vocab")), None),
            "resume": self.goes_on or None,
        }
        shown: dict[str, Any] = {
            "dataset" if split == "train" else split: own.dataset for split, own in self.chats.items()
        }
        return Recorder(self.out, **found | options | shown)


def is_of_chats(trainer: Any, task: str | None) -> bool:
    model = _language_model(trainer.model)
    generates = getattr(model, "can_generate", bool)() and not model.config.is_encoder_decoder
    return task == "chat" if task else bool(generates)
