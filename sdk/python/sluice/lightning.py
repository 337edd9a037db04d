"""Records a Lightning run: `Trainer(callbacks=[Record("runs/a", classes=names, dataset=train_set)])`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

try:
    from lightning.pytorch import Callback
except ImportError:
    from pytorch_lightning import Callback  # type: ignore[no-redef]

from sluice.errors import InputError
from sluice.indexed import INDEX_KEY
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

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        goes_on: dict[str, Any] = {"resume": True} if trainer.ckpt_path else {}
        self.recorder = Recorder(*self._arguments, **goes_on | self._options)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._step = trainer.global_step

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if outputs:  # a step may be skipped
            self._log(outputs, batch, "train", trainer.current_epoch, self._step)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if self.recorder and not trainer.sanity_checking and dataloader_idx == 0:
            self._log(outputs, batch, "val", trainer.current_epoch, trainer.global_step)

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

    def _log(self, outputs: Any, batch: Any, split: Split, epoch: int, step: int) -> None:
        if not isinstance(outputs, Mapping) or "logits" not in outputs:
            name = "training_step" if split == "train" else "validation_step"
            raise InputError(f'to be recorded, {name} must return a dict such as {{"loss": loss, "logits": logits}}')
        if isinstance(batch, Mapping):
            key = label_key(batch)
            found = {"indices": batch.get(INDEX_KEY), "labels": batch[key] if key else None}
        else:
            found = {"indices": batch[0] if len(batch) > 2 else None, "labels": batch[-1]}
        found |= outputs
        if found["indices"] is None or found["labels"] is None:
            raise InputError("to be recorded, a batch needs indices and labels; wrap the dataset in sluice.Indexed")
        assert self.recorder
        self.recorder.log(
            found["indices"],
            found["logits"],
            found["labels"],
            epoch=epoch,
            split=split,
            step=step,
            embeddings=found.get("embeddings"),
        )
