"""Records the training of a Hugging Face `Trainer`: `record(trainer, "runs/a")`, then `trainer.train()`."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Mapping
from typing import Any

import torch
from transformers import TrainerCallback

from sluice.errors import InputError
from sluice.indexed import Indexed
from sluice.items import class_names_of
from sluice.recorder import Recorder, status_after

INDEX_KEY = "sluice_index"


class IndexCollator:
    """Carries the indices past the Trainer's own collator. It also drops the columns that the Trainer would have."""

    def __init__(self, collate: Any, columns: set[str] | None) -> None:
        self.collate = collate
        self.columns = columns

    def __call__(self, items: list[Any]) -> Any:
        def is_wanted(key: str) -> bool:
            return key != INDEX_KEY and (self.columns is None or key in self.columns)

        batch = self.collate([{key: value for key, value in item.items() if is_wanted(key)} for item in items])
        if INDEX_KEY in items[0]:
            batch[INDEX_KEY] = torch.tensor([item[INDEX_KEY] for item in items])
        return batch


class Recording(TrainerCallback):  # type: ignore[misc]
    def __init__(self, out: str | os.PathLike[str], options: dict[str, Any]) -> None:
        self.out = out
        self.options = options
        self.recorder: Recorder | None = None
        self.epoch = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        goes_on: dict[str, Any] = {"resume": True} if state.global_step > 0 else {}
        self.recorder = Recorder(self.out, **goes_on | self.options)
        self.on_epoch_begin(args, state, control)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self.epoch = int((state.epoch or 0) + 1e-6)

    def on_save(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if self.recorder:
            self.recorder.flush()

    def train(self, original: Any, *arguments: Any, **options: Any) -> Any:
        raised = None
        try:
            return original(*arguments, **options)
        except BaseException as error:
            raised = type(error)
            raise
        finally:
            recorder, self.recorder = self.recorder, None
            if recorder:
                recorder.close(status_after(raised))

    def compute_loss(
        self, trainer: Any, original: Any, model: Any, inputs: Any, return_outputs: bool = False, **options: Any
    ) -> Any:
        indices, labels = inputs.pop(INDEX_KEY, None), inputs.get("labels")
        loss, outputs = original(model, inputs, return_outputs=True, **options)
        if self.recorder and indices is not None:
            logits = outputs["logits"] if isinstance(outputs, Mapping) else outputs[1]
            split: Any = "train" if model.training else "val"
            self.recorder.log(indices, logits, labels, epoch=self.epoch, split=split, step=trainer.state.global_step)
        return (loss, outputs) if return_outputs else loss


def _task_and_classes(model: Any, dataset: Any) -> dict[str, Any]:
    config = getattr(model, "config", None)
    names = getattr(config, "id2label", None) or {}
    if len(names) == 1:
        return {"task": "regression"}
    has_several = getattr(config, "problem_type", None) == "multi_label_classification"
    classes = [names[number] for number in sorted(names)] or None
    if classes and classes[0] == "LABEL_0" and len(own := class_names_of(dataset) or []) == len(classes):
        classes = own
    return {"task": "multi_label" if has_several else "classification", "classes": classes}


def record(trainer: Any, out: str | os.PathLike[str], **options: Any) -> None:
    """Have `trainer.train()` record each sample, for a model with one answer for each. `options` are the Recorder's."""
    if isinstance(trainer.data_collator, IndexCollator):
        raise InputError("this Trainer is already recorded; make a new one to record into another folder")
    if not hasattr(trainer.train_dataset, "__len__") or not isinstance(trainer.train_dataset[0], Mapping):
        raise InputError("the Trainer needs a map-style train_dataset of dicts to be recorded")
    if isinstance(trainer.eval_dataset, dict):
        raise InputError("a run has one validation set; give the Trainer one eval_dataset")
    given = {"dataset": trainer.train_dataset, "val": trainer.eval_dataset}
    recording = Recording(out, _task_and_classes(trainer.model, trainer.train_dataset) | given | options)

    model = trainer.model.get_base_model() if hasattr(trainer.model, "get_base_model") else trainer.model
    columns = {*inspect.signature(model.forward).parameters, "label", "label_ids", *trainer.label_names}
    trainer.data_collator = IndexCollator(
        trainer.data_collator, columns if trainer.args.remove_unused_columns else None
    )
    trainer.args.remove_unused_columns = False
    trainer.train_dataset = Indexed(trainer.train_dataset, key=INDEX_KEY)
    if trainer.eval_dataset is not None:
        trainer.eval_dataset = Indexed(trainer.eval_dataset, key=INDEX_KEY)
    trainer.add_callback(recording)
    trainer.compute_loss = functools.partial(recording.compute_loss, trainer, trainer.compute_loss)
    trainer.train = functools.partial(recording.train, trainer.train)
