"""Records a PyTorch loop of the user's own as an ordinary run.

The rows go through a host process, which has the signals and the store. It is asked, in JSON, to "begin" an attempt, to
give the "edits", to "commit" and to "end".
"""

from __future__ import annotations

import atexit
import operator
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, cast

import numpy as np

from sluice.box_calls import BoxPacker
from sluice.calls import BadCall, Call, LossPacker, Packer, Shortcut, framed
from sluice.chat_calls import ChatPacker, ShownChats, vocabulary_of
from sluice.epochs import Epochs
from sluice.errors import InputError
from sluice.indexed import BoxEdit, Edits, Indexed, is_indexed_in_parts
from sluice.items import DTYPES, NO_LABEL, TASKS, Classes, Source, as_texts, class_names, require_same_classes
from sluice.outbox import Outbox, copy_from_devices
from sluice.probabilities import AMBIGUOUS, KINDS
from sluice.ranks import Ranks
from sluice.recording_host import RecordingHost
from sluice.tag_calls import ShownSentences, TagPacker

Task = Literal["classification", "multi_label", "regression", "detection", "tags", "chat", "custom"]
Split = Literal["train", "val"]
Status = Literal["finished", "interrupted", "failed"]
# The name of the model's output, the loss, the labels' type, and the signal for them.
TASK_PARTS = {
    "classification": ("logits", "cross_entropy", "int64", "classification"),
    "multi_label": ("logits", "binary_cross_entropy", "float32", "classification"),
    "regression": ("prediction", "squared_error", "float32", "regression"),
    "detection": ("scores", "given", "float32", "boxes"),
    "tags": ("logits", "given", "int64", "classification"),
    "chat": ("", "given", "int64", "tokens"),
    "custom": ("", "given", "float32", None),
}
PACKERS = {"detection": BoxPacker, "tags": TagPacker, "chat": ChatPacker, "custom": LossPacker}
EPOCHS_WITH_EMBEDDINGS = 2
# Those outside a `with` block, by their folders. A notebook's cell that runs again leaves one behind.
_unclosed: dict[Path, Recorder] = {}


def status_after(raised: type[BaseException] | None) -> Status:
    return "finished" if raised is None else "failed" if issubclass(raised, Exception) else "interrupted"


def _class_names(classes: Classes, task: str, dataset: Any) -> list[str]:
    if task in ("regression", "custom"):
        return []
    if task == "chat":
        return vocabulary_of(classes)
    names = class_names(classes, dataset)
    if names is None:
        raise InputError('give the Recorder classes=, their names or their number; or task="regression" or "custom"')
    if len(names) < (1 if task == "detection" else 2):
        raise InputError(f"classes must be a list of two or more names, not {names}")
    return names


def _as_shown(dataset: Any, task: str, classes: list[str]) -> Any:
    if task == "tags" and not isinstance(dataset, ShownSentences):
        return ShownSentences(dataset)
    return ShownChats(dataset, classes) if task == "chat" else dataset


def _describe_split(name: str, dataset: Any, given_ids: Any) -> dict[str, Any]:
    ids = [] if given_ids is None else as_texts(given_ids)
    if len(set(ids)) < len(ids):
        raise InputError(f"the ids of {name} repeat; give each sample its own")
    if dataset is not None and not hasattr(dataset, "__len__"):
        raise InputError(f"the dataset of {name} has no length; give a map-style one, or leave it out")
    if dataset is not None and ids and len(ids) != len(dataset):
        raise InputError(f"{name} has {len(dataset)} samples, but {len(ids)} ids")
    count = len(ids) if dataset is None else len(dataset)
    return {"count": count, "ids": ids, "is_sized": count > 0}


class Recorder:
    """See docs/python.md. Use it in a `with` block, or call `close`."""

    def __init__(
        self,
        out: str | os.PathLike[str],
        classes: Classes = None,
        dataset: Any = None,
        *,
        val: Any = None,
        ids: Sequence[object] | None = None,
        val_ids: Sequence[object] | None = None,
        task: Task = "classification",
        outputs: Literal["auto", "logits", "probabilities"] = "auto",
        resume: bool | None = None,
        signals: Sequence[str | Mapping[str, Any]] | None = None,
        plugin_path: Sequence[str | os.PathLike[str]] = (),
        store: Mapping[str, Any] | None = None,
        keep_mb: float = 256,
    ) -> None:
        if task not in TASK_PARTS:
            raise InputError(f"unknown task {task!r}; use one of {list(TASK_PARTS)}")
        if outputs not in KINDS:
            raise InputError(f"unknown outputs {outputs!r}; use one of {list(KINDS)}")
        self.path = Path(out)
        datasets = {
            name: given.dataset if isinstance(given, Indexed) else given
            for name, given in (("train", dataset), ("val", val))
        }
        names = _class_names(classes, task, datasets["train"])
        require_same_classes(*datasets.values())
        self._folder = self.path.resolve()
        if left_behind := _unclosed.get(self._folder):
            left_behind._close(None)
        splits = {name: _describe_split(name, datasets[name], own) for name, own in (("train", ids), ("val", val_ids))}
        self._ranks = Ranks(self.path.absolute())
        shown = {name: None if own is None else _as_shown(own, task, names) for name, own in datasets.items()}
        sources = {
            name: Source(given, splits[name]["ids"], only_to_show=True, shows_size=task == "detection")
            for name, given in shown.items()
            if given is not None and self._ranks.leads and keep_mb > 0
        }
        output, loss, label_type, signal = TASK_PARTS[task]
        config = {
            "device": "cpu",
            "threads": 1,
            "data": {name: {"plugin": "python", "name": name, "workers": 1, "keep_mb": keep_mb} for name in splits},
            "signals": [*filter(None, ("loss", signal, "embedding"))] if signals is None else list(signals),
            "plugin_path": list(plugin_path),
            "store": store,
        }
        opening = {
            "task": TASKS["unlabelled" if task == "custom" else task],
            "classes": names,
            "target_dtype": DTYPES[np.dtype(label_type)],
            "target_shape": {"classification": [], "detection": [8, 5], "tags": [-1], "chat": [-1], "custom": [0]}.get(
                task, [len(names) or 1]
            ),
            "output": output,
            "loss": loss,
            "splits": {name: split for name, split in splits.items() if name == "train" or split["is_sized"]},
            "shown": list(sources),
            "rank": self._ranks.rank,
            "ranks": self._ranks.count,
            "may_go_on": resume is not False,
        }
        self.task = task
        self._unchecked_datasets = datasets
        self.classes = names
        self._may_replace = resume is True
        self._packer = PACKERS.get(task, Packer)(
            task, names, {name: split["count"] for name, split in splits.items()}, outputs
        )
        self._host = RecordingHost(self.path, config, sources)
        try:
            self._earlier = self._ranks.from_leader("open", lambda: self._host.ask(opening))
            if not self._ranks.leads:
                self._host.ask(opening)
        except BaseException:
            self._host.close()
            raise
        self._outbox = Outbox(self._host, self._packer)
        self._calls = 0
        self._epoch = 0
        self._counted_epochs = Epochs(0 if self.last_epoch is None else self.last_epoch + 1)
        self._has_begun = False
        self._kept_epoch: int | None = None  # whose earlier training rows a first validation has left in place
        self._step = 0  # of the next training batch
        self._last_step = 0
        self._embedded_epochs: dict[str, set[int]] = {"train": set(), "val": set()}
        self._shortcut: Shortcut | None = None
        self._is_closed = False
        self._process = os.getpid()
        _unclosed[self._folder] = self
        atexit.register(self._close_at_exit)

    @property
    def last_epoch(self) -> int | None:
        """The last one that the run had rows of when this Recorder was made."""
        return self._earlier["last_epoch"]  # type: ignore[no-any-return]

    def log(
        self,
        indices: Any,
        logits: Any = None,
        labels: Any = None,
        *,
        epoch: int | None = None,
        split: Split = "train",
        embeddings: Any = None,
        loss: Any = None,
        columns: Mapping[str, Any] | None = None,
        step: int | None = None,
    ) -> None:
        """Record one batch. It never waits for a device, and keeps none of the tensors that it is given."""
        self._calls += 1
        shortcut = self._shortcut
        is_as_before = epoch == self._epoch and embeddings is None and loss is None and columns is None
        if shortcut and is_as_before and not self._outbox.problems and split == shortcut.split:
            now = self._step if step is None else step
            is_in_order = isinstance(now, int) and now >= self._last_step
            if is_in_order and (data := shortcut.framed(indices, logits, labels, self._epoch, now)):
                self._last_step, self._step = now, now + (split == "train")
                self._outbox.put(data, len(data))
                return
        if self._is_closed:
            raise InputError("the Recorder is closed; make a new one to go on with the run")
        if epoch is None and self.task != "custom":
            raise InputError("log needs epoch=, the number of the pass over the data")
        so_far = max(self._epoch, self._counted_epochs.current)
        call = Call(
            self._calls,
            split,
            so_far if epoch is None else epoch,
            indices,
            logits,
            labels,
            loss,
            embeddings,
            {} if columns is None else columns,
        )
        try:
            self._check_place(call, step)
            self._packer.check_shapes(call)
            if len(indices) > 0 and epoch is None and split == "train":
                call.epoch = self._counted_epochs.of(self._packer.indices(call), so_far)
            if len(indices) > 0:
                self._record(call, step)
        except BadCall as problem:
            raise InputError(f"{call}: {problem}") from None
        if self._outbox.problems:
            raise self._outbox.problems.pop(0)

    def _check_place(self, call: Call, step: int | None) -> None:
        if call.split not in self._embedded_epochs:
            raise BadCall('the split must be "train" or "val"')
        try:
            call.epoch = operator.index(call.epoch)
            is_in_order = call.epoch >= self._epoch and (step is None or operator.index(step) >= self._last_step)
        except TypeError:
            raise BadCall("the epoch and the step must be whole numbers") from None
        if not is_in_order:
            raise BadCall(f"the run is at epoch {self._epoch} and step {self._last_step}; neither can go back")
        if is_indexed_in_parts(self._unchecked_datasets.get(call.split)):
            raise BadCall("the indices are positions in a Subset; give the Recorder the same part as Indexed")
        self._unchecked_datasets.pop(call.split, None)
        if call.split == "train" and call.epoch == self._kept_epoch:
            raise BadCall(
                f"this Recorder began with a validation of epoch {call.epoch}, and so kept that epoch's earlier rows; "
                "to replace them, begin with training, or give that validation its step="
            )

    def takes_embeddings(self, epoch: int, split: Split = "train") -> bool:
        """Whether `log` would keep any now. It does in the first two epochs that give some."""
        return epoch in self._embedded_epochs[split] or len(self._embedded_epochs[split]) < EPOCHS_WITH_EMBEDDINGS

    def _record(self, call: Call, step: int | None) -> None:
        if call.embeddings is not None and self.takes_embeddings(call.epoch, cast(Split, call.split)):
            self._embedded_epochs[call.split].add(call.epoch)
        else:
            call.embeddings = None
        values = call.values()
        packed = self._packer.pack(call) if all([getattr(value, "is_cpu", True) for value in values]) else None  # noqa: C419
        if not self._has_begun:
            self._step = self._begin(call.epoch, call.split, step)
            self._has_begun = True
        step = self._last_step = self._step if step is None else int(step)
        self._epoch = call.epoch
        self._step = step + (call.split == "train")
        if packed:
            self._outbox.put(framed(call, step, packed), len(packed[1]))
            self._shortcut = Shortcut.after(call, self._packer)
        else:
            size = sum(getattr(value, "nbytes", 0) for value in values)
            self._outbox.put((call, step, copy_from_devices(call)), size)

    def _begin(self, epoch: int, split: str, step: int | None) -> int:
        """Rows from this point on are trained again. Unless that was asked for, only a broken-off epoch's may be."""
        if self.last_epoch is not None and not self._may_replace:
            first_new = self.last_epoch + (self._earlier["has_finished"] and split == "train")
            if epoch < first_new:
                raise BadCall(
                    f"{self.path} has rows up to epoch {self.last_epoch}; go on from there, choose another folder, or "
                    "give the Recorder resume=True to replace those from this epoch on"
                )
        if split == "val" and step is None and self.last_epoch is not None and epoch <= self.last_epoch:
            self._kept_epoch = epoch
        request = {"do": "begin", "epoch": epoch, "split": split, "step": None if step is None else int(step)}
        begun = self._ranks.from_leader("begin", lambda: self._host.ask(request))
        if not self._ranks.leads:
            self._host.ask({"do": "begin", **begun})
        return int(begun["step"])

    def edits(self, split: Split = "train") -> Edits:
        """All edits so far. They count as applied from this step on. Every rank must call it."""
        if self._is_closed:
            raise InputError("the Recorder is closed; ask for its edits before that")
        request = {"do": "edits", "split": split, "step": self._step}
        found = self._ranks.from_leader("edits", lambda: self._host.ask(request))
        convert: Any = {"classification": lambda v: int(v[0]), "regression": lambda v: v[0]}.get(self.task, list)
        labels = {index: convert(values) for index, values in found["labels"]}
        edits = Edits(set(found["discarded"]), labels, dict(found["weights"]), classes=self.classes)
        for index, instance, label, place, is_discarded in found.get("parts", ()):
            if self.task != "tags":
                edits.boxes.setdefault(index, {})[instance] = BoxEdit(label, place, is_discarded)
            elif is_discarded or label is not None:
                edits.tags.setdefault(index, {})[instance] = NO_LABEL if is_discarded else label
        if isinstance(self._packer, TagPacker):
            self._outbox.send(waits=True)  # what still waits to be packed was logged without these edits
            self._packer.edits[split] = edits.tags
        return edits

    def flush(self) -> None:
        """Wait until all that is logged is safe on disk. Call it beside your own checkpoints."""
        self._outbox.send(waits=True)
        self._host.ask({"do": "commit"})
        if self._outbox.problems:
            raise self._outbox.problems.pop(0)

    def close(self, status: Status = "finished") -> None:
        self._close(status)

    def _close(self, status: str | None) -> None:
        """With no status, the run has finished if its last epoch looks whole."""
        if self._is_closed or os.getpid() != self._process:
            return
        self._is_closed, self._shortcut = True, None
        _unclosed.pop(self._folder, None)
        atexit.unregister(self._close_at_exit)
        self._outbox.stop()
        refusal = None
        try:
            self._outbox.send(waits=True)
            is_whole = self._host.ask({"do": "commit"})["is_epoch_whole"]
            status = status or ("finished" if is_whole else "interrupted")
            if status == "finished" and any(own.is_ambiguous for own in self._packer.outputs.values()):
                status, refusal = "failed", InputError(AMBIGUOUS)
            if not self._ranks.leave(has_finished=status == "finished") and status == "finished":
                status = "interrupted"
            self._host.ask({"do": "end", "status": status})
        finally:
            self._host.close()
        if self._packer.unlabelled:
            print(f"sluice: left out {self._packer.unlabelled} rows whose label is {NO_LABEL}", file=sys.stderr)
        if refusal:
            raise refusal
        if self._outbox.problems and status == "finished":
            raise self._outbox.problems[0]

    def _close_at_exit(self) -> None:
        self._close("failed" if hasattr(sys, "last_value") and not hasattr(sys, "ps1") else None)

    def __enter__(self) -> Recorder:
        _unclosed.pop(self._folder, None)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close(status_after(kind))
