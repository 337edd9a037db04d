"""A dataset whose items know their index, and the edits that a loop can apply to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

INDEX_KEY = "index"


@dataclass
class Edits:
    """What people have decided about the samples of one split, by their indices."""

    discarded: set[int] = field(default_factory=set)
    # A class's number, a regression's value, or a 0 or 1 for each class.
    labels: dict[int, Any] = field(default_factory=dict)
    weights: dict[int, float] = field(default_factory=dict)


def _like(label: Any, old: Any) -> Any:
    """Of the type that the other items' labels have, so that they can share a batch."""
    if hasattr(old, "new_tensor"):
        return old.new_tensor(label).reshape(old.shape)
    if hasattr(old, "dtype"):
        return old * 0 + old.dtype.type(label) if old.ndim == 0 else old.dtype.type(label).reshape(old.shape)
    if isinstance(old, str):
        raise TypeError("a label that is a text cannot be replaced by a class's number; give the labels as numbers")
    return label


class Indexed:
    """Puts each item's index in front of it: (index, input, label). A dict gets the key "index" instead.

    With `edits`, it leaves out what is discarded and has the new labels. The indices stay those of the whole dataset.
    """

    def __init__(self, dataset: Any, edits: Edits | None = None, key: str = INDEX_KEY) -> None:
        self.dataset = dataset
        self.edits = edits or Edits()
        self.key = key
        everything = range(len(dataset))
        self.indices = [i for i in everything if i not in self.edits.discarded] if self.edits.discarded else everything

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, place: int) -> Any:
        index = self.indices[place]
        item = self.dataset[index]
        label = self.edits.labels.get(index)
        if isinstance(item, Mapping):
            if self.key in item:
                raise KeyError(f'the items have a key "{self.key}" of their own; give Indexed another key')
            item = {**item, self.key: index}
            if label is not None:
                name = "label" if "label" in item else "labels"
                item[name] = _like(label, item[name])
            return item
        parts = item if isinstance(item, tuple | list) else (item,)
        return (index, *parts) if label is None else (index, *parts[:-1], _like(label, parts[-1]))
