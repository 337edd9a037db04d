"""Records a Hugging Face `Trainer` whose model has a class for each token."""

from __future__ import annotations

import contextlib
from typing import Any

import torch

from sluice.huggingface import Recording
from sluice.items import NO_LABEL
from sluice.marked_loader import INDEX_KEY
from sluice.recorder import Recorder, Split
from sluice.tag_calls import ShownSentences


def is_of_tags(trainer: Any, task: str | None) -> bool:
    model = trainer.model.get_base_model() if hasattr(trainer.model, "get_base_model") else trainer.model
    named = (type(model).__name__, type(trainer.data_collator).__name__)
    return task == "tags" if task else any(name.endswith("ForTokenClassification") for name in named)


def _in_rows(packed: torch.Tensor, positions: torch.Tensor, padding: int) -> torch.Tensor:
    """From [1, length, ...] to a row for each sentence, which begins wherever the positions start over."""
    starts = (positions.flatten() == 0).nonzero().flatten()[1:].tolist()
    return torch.nn.utils.rnn.pad_sequence(list(packed[0].tensor_split(starts)), True, padding)


class TagRecording(Recording):
    positions: torch.Tensor | None = None
    hidden: torch.Tensor | None = None

    def step(self, split: Split, take_step: Any, model: Any, inputs: Any) -> Any:
        """A word's embedding is what the model's last linear layer gets for it."""
        self.positions = inputs.get("position_ids")
        wants_embeddings = INDEX_KEY in inputs and (
            not self.recorder or self.recorder.takes_embeddings(self.epoch, split)
        )
        with contextlib.ExitStack() as hooks:
            if wants_embeddings:
                for layer in self.last_layers:
                    hooks.enter_context(layer.register_forward_pre_hook(self.keep_hidden))
            result = super().step(split, take_step, model, inputs)
        self.positions = self.hidden = None
        return result

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        super().on_train_begin(args, state, control, **others)
        layers = [layer for layer in self.trainer.model.modules() if isinstance(layer, torch.nn.Linear)]
        # PEFT keeps the head twice, and calls one of the two.
        self.last_layers = [layer for layer in layers if layer.out_features == layers[-1].out_features][-2:]

    def keep_hidden(self, _layer: Any, arguments: tuple[torch.Tensor, ...]) -> None:
        self.hidden = arguments[0].detach()

    def log(self, recorder: Recorder, split: Split, indices: Any, logits: torch.Tensor, labels: torch.Tensor) -> None:
        hidden = self.hidden if self.hidden is not None and self.hidden.shape[:2] == labels.shape else None
        if len(labels) == 1 < len(indices) and (positions := self.positions) is not None:
            logits, labels = _in_rows(logits, positions, 0), _in_rows(labels, positions, NO_LABEL)
            hidden = None if hidden is None else _in_rows(hidden, positions, 0)
        step = self.trainer.state.global_step
        recorder.log(indices, logits, labels, epoch=self.epoch, split=split, step=step, embeddings=hidden)

    def recorder_options(self, logits: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
        found = super().recorder_options(logits[:, 0], labels[:, 0]) | {"task": "tags", "outputs": "logits"}
        found |= self.options
        holders = (self.trainer.processing_class, self.trainer.data_collator)
        tokenizers = (getattr(holder, "tokenizer", holder) for holder in holders)
        tokenizer = next((own for own in tokenizers if hasattr(own, "decode")), None)
        shown = (name for name in ("dataset", "val") if found[name] is not None)
        return found | {name: ShownSentences(found[name], tokenizer) for name in shown}
