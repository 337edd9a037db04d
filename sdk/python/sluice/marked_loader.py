"""A twin of a DataLoader whose batches also have their samples' indices. Its dataset and collator see no difference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from sluice.indexed import read_items

INDEX_KEY = "sluice_index"


class MarkedDataset:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        return self._dataset[index]

    def __getitems__(self, indices: Sequence[int]) -> tuple[Sequence[int], Any]:
        return indices, read_items(self._dataset, indices)

    def __getattr__(self, name: str) -> Any:
        """Such as set_epoch. Unpickling asks for names before there is a dataset."""
        if name == "_dataset":
            raise AttributeError(name)
        return getattr(self._dataset, name)


class MarkingCollator:
    def __init__(self, collate: Any) -> None:
        self.collate = collate

    def __call__(self, fetched: tuple[Sequence[int], Any]) -> Any:
        indices, items = fetched
        batch = self.collate(items)
        batch[INDEX_KEY] = torch.as_tensor(indices)
        return batch


def can_be_marked(loader: Any) -> bool:
    is_map_style = not isinstance(getattr(loader, "dataset", None), torch.utils.data.IterableDataset)
    return is_map_style and getattr(loader, "batch_sampler", None) is not None


def marked(loader: Any) -> Any:
    """It shares the sampler, and so draws the same order. Neither a DataLoader nor Accelerate's can be copied."""
    twin = object.__new__(type(loader))
    parts = vars(twin)
    parts.update(vars(loader))
    if "base_dataloader" in parts:
        parts["base_dataloader"] = marked(loader.base_dataloader)
    else:
        parts.update(
            dataset=MarkedDataset(loader.dataset), collate_fn=MarkingCollator(loader.collate_fn), _iterator=None
        )
    return twin
