"""Records a Lightning run: `Trainer(callbacks=[Record("runs/a", classes=names, dataset=train_set)])`."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from typing import Any

try:
    from lightning.pytorch import Callback
except ImportError:
    from pytorch_lightning import Callback  # type: ignore[no-redef]

from sluice.errors import InputError
from sluice.indexed import INDEX_KEY, place_of_label
from sluice.items import label_key
from sluice.recorder import Recorder, Split, Status, status_after


class Record(Callback):  # type: ignore[misc]
    """Takes the Recorder's arguments. The steps must return a dict with "logits", and may add "embeddings".

    The indices and labels are those of a batch from `sluice.Indexed`, unless the dict has "indices" and "labels" too.
    """

    def __init__(self, out: str | os.PathLike[str], *arguments: Any, **options: Any) -> None:
        self._arguments = (out, *arguments)
        self._options = options
        self.recorder: Recorder | None = None
        self._batch: Any = None

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        goes_on: dict[str, Any] = {"resume": True} if trainer.ckpt_path else {}
        self.recorder = Recorder(*self._arguments, **goes_on | self._options)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._step = trainer.global_step
        self._batch = copy.copy(batch)  # since the step may pop its keys

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._batch = copy.copy(batch)

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if outputs:  # a step may be skipped
            self._log(outputs, "train", trainer.current_epoch, self._step)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if self.recorder and not trainer.sanity_checking and dataloader_idx == 0:
            self._log(outputs, "val", trainer.current_epoch, trainer.global_step)

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if self.recorder:
            self.recorder.flush()

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._close("finished")

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._close(status_after(type(exception)))

    def _close(self, status: Status) -> None:
        recorder, self.recorder = self.recorder, None
        if recorder:
            recorder.close(status)

    def _parts_of(self, batch: Any) -> dict[str, Any]:
        if isinstance(batch, Mapping):
            keys = {"indices": INDEX_KEY, "labels": label_key(batch)}
            return {name: batch[key] for name, key in keys.items() if key in batch}
        if not isinstance(batch, tuple | list) or len(batch) < 3:
            return {}
        assert self.recorder
        indices, *parts = batch
        rows, classes = len(indices), self.recorder.classes
        shapes = [(rows, len(classes))] if self.recorder.task == "multi_label" else [(rows,), (rows, 1)]
        place = place_of_label(parts, shapes, classes)
        return {"indices": indices} | ({} if place is None else {"labels": parts[place]})

    def _log(self, outputs: Any, split: Split, epoch: int, step: int) -> None:
        assert self.recorder
        batch, self._batch = self._batch, None
        name = "training_step" if split == "train" else "validation_step"
        if not isinstance(outputs, Mapping) or "logits" not in outputs:
            raise InputError(f'to be recorded, {name} must return a dict such as {{"loss": loss, "logits": logits}}')
        found = outputs if "indices" in outputs and "labels" in outputs else {**self._parts_of(batch), **outputs}
        if "indices" not in found:
            raise InputError("to be recorded, a batch needs indices and labels; wrap the dataset in sluice.Indexed")
        if "labels" not in found:
            raise InputError(f'it is not plain which part of a batch has the labels; have {name} return "labels" too')
        self.recorder.log(
            found["indices"],
            found["logits"],
            found["labels"],
            epoch=epoch,
            split=split,
            step=step,
            embeddings=found.get("embeddings"),
        )
