"""A dataset whose items know their index, and the edits that a loop can apply to it."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sluice.box_calls import moved_boxes
from sluice.calls import shape_of
from sluice.errors import InputError
from sluice.items import label_key, tags_key
from sluice.tag_calls import word_places

INDEX_KEY = "index"


@dataclass
class BoxEdit:
    """What is None stays. A box that was added has both parts, and an id that is far below 0."""

    label: int | None = None
    box: list[float] | None = None  # left, top, right and bottom
    is_discarded: bool = False


@dataclass
class Edits:
    """What people have decided about the samples of one split, by their indices."""

    discarded: set[int] = field(default_factory=set)
    # A class's number, a regression's value, or a 0 or 1 for each class.
    labels: dict[int, Any] = field(default_factory=dict)
    weights: dict[int, float] = field(default_factory=dict)
    boxes: dict[int, dict[int, BoxEdit]] = field(default_factory=dict)  # by index, then by the box's id
    classes: list[str] = field(default_factory=list, compare=False)
    # By index, then by the word's place: its class, or NO_LABEL if it is discarded.
    tags: dict[int, dict[int, int]] = field(default_factory=dict)

    def retagged(self, index: int, labels: Any) -> Any:
        """A sentence's labels as they are now. Its words are the positions that do not have NO_LABEL."""
        places, new = word_places(labels), copy.deepcopy(labels)
        for word, tag in self.tags.get(index, {}).items():
            new[places[word]] = self.classes[tag] if isinstance(labels[places[word]], str) and tag >= 0 else tag
        return new

    def applied_to(self, index: int, target: Mapping[str, Any]) -> dict[str, Any]:
        """A photo's "boxes" and "labels" as they are now, with "ids". Its "iscrowd" and "area" follow."""
        edits = self.boxes.get(index)
        if not edits:
            return dict(target)
        old = {key: np.asarray(value) for key, value in target.items() if key in ("boxes", "labels", "ids", "iscrowd")}
        count = len(old["labels"])
        if "masks" in target or "keypoints" in target:
            raise ValueError("edits to boxes cannot be applied to masks or keypoints; apply edits.boxes yourself")
        ids = old["ids"].tolist() if "ids" in old else range(1, count + 1)
        parts = (
            old["boxes"].reshape(-1, 4).tolist(),
            old["labels"].tolist(),
            old.get("iscrowd", np.zeros(count, int)).tolist(),
        )
        rows: dict[int, tuple[Any, Any, Any]] = {
            one: (box, label, crowd) for one, box, label, crowd in zip(ids, *parts, strict=True)
        }
        for one, edit in edits.items():
            box, label, crowd = rows.get(one, (None, None, 0))
            rows[one] = (
                _in_input(edit.box, target.get("to_photo")) or box,
                label if edit.label is None else edit.label,
                crowd,
            )
            if edit.is_discarded or None in rows[one]:
                del rows[one]
        boxes = np.array([row[0] for row in rows.values()], np.float32).reshape(-1, 4)
        new = {
            "boxes": boxes,
            "labels": np.array([row[1] for row in rows.values()], np.int64),
            "ids": np.array(list(rows), np.int64),
        }
        extras = {
            "iscrowd": np.array([row[2] for row in rows.values()], np.int64),
            "area": (boxes[:, 2:] - boxes[:, :2]).prod(1),
        }
        new |= {key: value for key, value in extras.items() if key in target}
        if hasattr(target["boxes"], "new_tensor"):
            import torch  # a loop in NumPy needs none

            tensors = {key: torch.from_numpy(value) for key, value in new.items()}
            # torchvision's transforms know boxes by their class, and its attributes.
            tensors["boxes"] = tensors["boxes"].as_subclass(type(target["boxes"]))
            vars(tensors["boxes"]).update(vars(target["boxes"]))
            return {**target, **tensors}
        return {**target, **new}


def _in_input(box: list[float] | None, to_photo: Any) -> list[float] | None:
    """Edits are in the photo's pixels, and a target with "to_photo" is not."""
    if box is None or to_photo is None:
        return box
    back = np.linalg.inv(np.vstack([np.asarray(to_photo, np.float64), [0, 0, 1]]))
    return list(moved_boxes(np.array([box]), back[:2])[0])


def _like(label: Any, old: Any, classes: Sequence[str]) -> Any:
    """Of the type that the other items' labels have, so that they can share a batch."""
    if isinstance(old, str):
        if old not in classes:
            raise InputError(f'the label "{old}" is not among the classes, so an edit cannot replace it')
        return classes[label]
    if hasattr(old, "new_tensor"):
        return old.new_tensor(label).reshape(old.shape)
    if hasattr(old, "dtype"):
        return old * 0 + old.dtype.type(label) if old.ndim == 0 else old.dtype.type(label).reshape(old.shape)
    return label


def read_items(dataset: Any, indices: Sequence[int]) -> Any:
    """As a DataLoader does."""
    read_together = getattr(dataset, "__getitems__", None)
    return read_together(indices) if read_together else [dataset[index] for index in indices]


def place_of_label(parts: Sequence[Any], shapes: Sequence[tuple[int, ...]], classes: Sequence[str]) -> int | None:
    """Among an item's or a batch's parts, the only one with a label's shape. None if that does not settle it.

    Of two parts it is the second. Texts count only if they name classes.
    """

    def fits(part: Any) -> bool:
        first = part[0] if isinstance(part, tuple | list) and part else part
        if isinstance(first, str):
            return first in classes
        return (hasattr(first, "shape") or isinstance(first, int | float)) and tuple(shape_of(part)) in shapes

    if len(parts) <= 2:
        return len(parts) - 1
    places = [place for place, part in enumerate(parts) if fits(part)]
    return places[0] if len(places) == 1 else None


_in_use: weakref.WeakSet[Indexed] = weakref.WeakSet()


def is_indexed_in_parts(dataset: Any) -> bool:
    """Whether an Indexed has a Subset of this dataset, and none has the whole."""

    def is_part(given: Any) -> bool:
        return type(given).__name__ == "Subset" and (given.dataset is dataset or is_part(given.dataset))

    wrapped = [] if dataset is None else [indexed.dataset for indexed in _in_use]
    return any(map(is_part, wrapped)) and not any(given is dataset for given in wrapped)


class Indexed:
    """Puts each item's index in front of it: (index, input, label). A dict gets the key "index" instead.

    With `edits`, it leaves out what is discarded and has the new labels. The indices stay those of the whole dataset.
    `label` is the label's place or key in an item, where that is not plain.
    """

    def __init__(
        self, dataset: Any, edits: Edits | None = None, key: str = INDEX_KEY, *, label: int | str | None = None
    ) -> None:
        self.dataset = dataset
        self.edits = edits or Edits()
        self.key = key
        self.label = label
        everything = range(len(dataset))
        self.indices = [i for i in everything if i not in self.edits.discarded] if self.edits.discarded else everything
        _in_use.add(self)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, place: int) -> Any:
        index = self.indices[place]
        return self._with_index(index, self.dataset[index])

    def __getitems__(self, places: Sequence[int]) -> list[Any]:
        if type(self).__getitem__ is not Indexed.__getitem__:
            return [self[place] for place in places]
        indices = [self.indices[place] for place in places]
        return list(map(self._with_index, indices, read_items(self.dataset, indices)))

    def _with_index(self, index: int, item: Any) -> Any:
        label = self.edits.labels.get(index)
        if isinstance(item, Mapping):
            if self.key in item:
                raise KeyError(f'the items have a key "{self.key}" of their own; give Indexed another key')
            item = {**self.edits.applied_to(index, item), self.key: index}
            if index in self.edits.tags:
                name = self._place(label_key(item) or tags_key(item))
                item[name] = self.edits.retagged(index, item[name])
            elif label is not None:
                name = self._place(label_key(item))
                item[name] = _like(label, item[name], self.edits.classes)
            return item
        parts = list(item) if isinstance(item, tuple | list) else [item]
        if index in self.edits.boxes:
            place = self._place(
                next((i for i, one in enumerate(parts) if isinstance(one, Mapping) and "boxes" in one), None)
            )
            parts[place] = self.edits.applied_to(index, parts[place])
        elif index in self.edits.tags:
            place = self._place(len(parts) - 1 if len(parts) <= 2 else None)
            parts[place] = self.edits.retagged(index, parts[place])
        elif label is not None:
            place = self._place(place_of_label(parts, [np.shape(label), (np.size(label),)], self.edits.classes))
            parts[place] = _like(label, parts[place], self.edits.classes)
        return (index, *parts)

    def _place(self, found: Any) -> Any:
        if self.label is None and found is None:
            raise InputError("an edit changes a label; give Indexed label=, the label's place or key in an item")
        return found if self.label is None else self.label
