"""Records the training of a Hugging Face `Trainer`: `record(trainer, "runs/a")`, then `trainer.train()`.

The Trainer keeps its own datasets, collator and arguments. Only its loops get other loaders, whose batches lose their
indices again before any step sees them.
"""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Mapping
from typing import Any

import torch
from transformers import TrainerCallback

from sluice.errors import InputError
from sluice.items import class_names, class_names_of
from sluice.marked_loader import INDEX_KEY, can_be_marked, marked
from sluice.recorder import Recorder, Split, status_after

WRAPPED = (
    *("_inner_training_loop", "get_train_dataloader", "training_step", "compute_loss"),
    *("get_eval_dataloader", "evaluation_loop", "prediction_step"),
)
# The attribute of a loader for evaluation that has its marked twin, or None if it is of other samples.
TWIN = "sluice_twin"


def _logits_in(outputs: Any) -> torch.Tensor | None:
    """Without that name, they are the first tensor that is no loss."""
    if isinstance(outputs, Mapping):
        outputs = [outputs["logits"]] if "logits" in outputs else [outputs[key] for key in outputs if key != "loss"]
    parts = outputs if isinstance(outputs, tuple | list) else [outputs]
    return next((part.detach() for part in parts if isinstance(part, torch.Tensor) and part.dim() > 0), None)


def _task_of(problem_type: str | None, logits: torch.Tensor, labels: torch.Tensor) -> str:
    """A model sets its problem_type in its first pass, unless the loss is worked out elsewhere."""
    width = logits[0].numel()
    if logits.dim() > 2 or (problem_type == "regression" and width > 1):
        raise InputError(
            f"the model's outputs have the shape {list(logits.shape)}; record takes one with a class, a set of classes "
            'or one value for each sample, or with task="tags" a class for each token'
        )
    if width > 1:
        return "multi_label" if labels.shape == logits.shape else "classification"
    if problem_type is None and ((labels == 0) | (labels == 1)).all():
        raise InputError(
            'one output for labels of 0 and 1 may be either; give record task="classification" or "regression"'
        )
    return "classification" if problem_type == "multi_label_classification" else "regression"


def _classes_of(config: Any, dataset: Any, count: int) -> list[str] | int:
    of_model = class_names(getattr(config, "id2label", None) or [], None)
    if of_model == [f"LABEL_{number}" for number in range(count)] and len(class_names_of(dataset) or []) == count:
        of_model = None
    return next((names for names in (of_model, class_names_of(dataset)) if names and len(names) == count), count)


def _first_of(datasets: Any) -> Any:
    return next(iter(datasets.values()), None) if isinstance(datasets, dict) else datasets


class Recording(TrainerCallback):  # type: ignore[misc]
    """The methods in WRAPPED stand in for the Trainer's, which they get as `original`."""

    def __init__(self, trainer: Any, out: str | os.PathLike[str], options: dict[str, Any]) -> None:
        self.trainer = trainer
        self.out = out
        self.options = options
        self.val = _first_of(trainer.eval_dataset)
        self.must_ask = False  # compute_loss for its outputs, which a subclass may take for a sign of evaluation
        self.recorder: Recorder | None = None
        self.is_training = False
        self.goes_on = False
        self.train_loader: Any = None  # the plain one, once the loop has asked for it
        self.eval_loader: Any = None  # the plain one that is being evaluated
        self.epoch = self.next_epoch = 0
        self.validated_at: tuple[int, int] | None = None
        self.records_validation = False
        self.logits: torch.Tensor | None = None

    def _inner_training_loop(self, original: Any, /, *arguments: Any, **options: Any) -> Any:
        self.val = _first_of(self.trainer.eval_dataset)
        self.is_training, self.train_loader, self.validated_at = True, None, None
        self.trainer.callback_handler.callbacks.insert(0, self)
        raised = None
        try:
            return original(*arguments, **options)
        except BaseException as error:
            raised = type(error)
            raise
        finally:
            self.trainer.remove_callback(self)
            recorder, self.recorder, self.is_training = self.recorder, None, False
            # With auto_find_batch_size, the Trainer starts over by itself.
            self.goes_on = recorder is not None and raised is not None and self.trainer.args.auto_find_batch_size
            if recorder:
                recorder.close(status_after(raised))

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self.trainer.callback_handler.train_dataloader = self.train_loader
        self.goes_on |= state.global_step > 0
        self.epoch = self.next_epoch = int((state.epoch or 0) + 1e-6)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        """They are counted, since state.epoch falls behind after one that a callback has ended early."""
        self.epoch, self.next_epoch = self.next_epoch, self.next_epoch + 1

    def on_save(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if self.recorder:
            self.recorder.flush()

    def get_train_dataloader(self, original: Any, /) -> Any:
        loader = original()
        if not self.is_training or self.train_loader is not None:
            return loader
        if not can_be_marked(loader):
            raise InputError("the Trainer needs a map-style train_dataset to be recorded, since a row needs an index")
        self.train_loader = loader
        return marked(loader)

    def get_eval_dataloader(self, original: Any, /, eval_dataset: Any = None) -> Any:
        loader = original(eval_dataset)
        dataset = self.trainer.eval_dataset if eval_dataset is None else eval_dataset
        is_val = self.val is (self.trainer.eval_dataset[dataset] if isinstance(dataset, str) else dataset)
        if can_be_marked(loader) and TWIN not in vars(loader):  # one with persistent workers comes again
            vars(loader)[TWIN] = marked(loader) if is_val else None
        return loader

    def evaluation_loop(self, original: Any, /, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        twin, now = getattr(dataloader, TWIN, None), (self.epoch, self.trainer.state.global_step)
        self.eval_loader = dataloader
        if twin is not None:
            self.records_validation, self.validated_at = self.is_training and now != self.validated_at, now
        return original(dataloader if twin is None else twin, *arguments, **options)

    def training_step(self, original: Any, /, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        return self.step("train", functools.partial(original, model, inputs, *arguments, **options), model, inputs)

    def prediction_step(self, original: Any, /, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if INDEX_KEY in inputs:
            self.trainer.callback_handler.eval_dataloader = self.eval_loader
            if not self.records_validation:
                del inputs[INDEX_KEY]
        return self.step("val", functools.partial(original, model, inputs, *arguments, **options), model, inputs)

    def compute_loss(self, original: Any, /, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        """What a subclass gives as its outputs counts before what the model has returned."""
        asks = self.must_ask and not arguments and not options.get("return_outputs")
        result = original(model, inputs, *arguments, **options | ({"return_outputs": True} if asks else {}))
        if not isinstance(result, tuple):
            return result
        if (logits := _logits_in(result[1])) is not None:
            self.logits = logits
        return result[0] if asks else result

    def step(self, split: Split, take_step: Any, model: Any, inputs: Any) -> Any:
        indices = inputs.pop(INDEX_KEY, None)
        if indices is None:
            return take_step()
        labels = next((inputs[name] for name in ("labels", *self.trainer.label_names, "label") if name in inputs), None)
        self.logits = None

        def keep_first(_model: Any, _arguments: Any, outputs: Any) -> None:
            self.logits = _logits_in(outputs) if self.logits is None else self.logits

        with model.register_forward_hook(keep_first):
            result = take_step()
        logits, self.logits = self.logits, None
        if labels is None and split == "val":
            return result
        if logits is None and split == "train" and not self.must_ask:  # compute_loss calls only parts of the model
            self.must_ask = "return_outputs" in inspect.signature(self.trainer.compute_loss).parameters
            if self.must_ask:
                return result
        if labels is None or logits is None:
            raise InputError('to be recorded, a batch needs "labels", and the model or compute_loss must give "logits"')
        self.recorder = self.recorder or Recorder(self.out, **self.recorder_options(logits, labels))
        self.log(self.recorder, split, indices, logits, labels)
        return result

    def log(self, recorder: Recorder, split: Split, indices: Any, logits: torch.Tensor, labels: torch.Tensor) -> None:
        recorder.log(indices, logits, labels, epoch=self.epoch, split=split, step=self.trainer.state.global_step)

    def recorder_options(self, logits: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
        config, dataset = getattr(self.trainer.model, "config", None), self.trainer.train_dataset
        # The loader's may lack the texts. But a subclass may also have made it of other samples.
        if not hasattr(dataset, "__len__") or len(dataset) != len(self.train_loader.dataset):
            dataset = self.train_loader.dataset
        problem_type = getattr(config, "problem_type", None)
        found = {
            "task": self.options.get("task") or _task_of(problem_type, logits, labels),
            "classes": _classes_of(config, dataset, max(2, logits[0].numel())),
            "dataset": dataset,
            "val": self.val if hasattr(self.val, "__len__") else None,
            "outputs": "logits" if problem_type else "auto",
            "resume": self.goes_on or None,
        }
        return found | self.options


def record(trainer: Any, out: str | os.PathLike[str], **options: Any) -> None:
    """Have `trainer.train()` record each sample, and any words or tokens in it. `options` are the Recorder's."""
    if isinstance(getattr(getattr(trainer.training_step, "func", None), "__self__", None), Recording):
        raise InputError("this Trainer is already recorded; make a new one to record into another folder")
    inspect.signature(Recorder).bind(out, **options)
    # These build on this module.
    from sluice.chat_trainer import ChatRecording, is_of_chats
    from sluice.tag_trainer import TagRecording, is_of_tags

    task = options.get("task")
    kind = TagRecording if is_of_tags(trainer, task) else ChatRecording if is_of_chats(trainer, task) else Recording
    recording = kind(trainer, out, options)
    for name in WRAPPED:
        original = getattr(trainer, name)
        setattr(
            trainer, name, functools.update_wrapper(functools.partial(getattr(recording, name), original), original)
        )
