"""Reads items so that each one's random numbers depend on its own seed alone."""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from sluice.generators import Generator, as_generator
from sluice.reachable import reachable

# SplitMix64's increment, which gives each of a dataset's own generators another seed.
SEED_STEP = 0x9E3779B97F4A7C15


def _torch_state() -> object:
    return sys.modules["torch"].get_rng_state().numpy().tobytes() if "torch" in sys.modules else None


def generators_for(dataset: Any) -> list[tuple[Generator, int]]:
    """Each with what to add to its seeds. A dataset may import PyTorch only as it reads an item."""
    of_torch = Generator(_torch_state, lambda seed: sys.modules["torch"].default_generator.manual_seed(seed >> 32))
    shared = [*filter(None, map(as_generator, (random, np.random))), of_torch]
    of_modules = (random, vars(random)["_inst"], np.random, np.random.mtrand._rand)
    skipped = {*map(id, of_modules), id(getattr(sys.modules.get("torch"), "default_generator", None))}
    own = filter(None, (as_generator(value) for _, value in reachable({"": dataset}) if id(value) not in skipped))
    return [(one, 0) for one in shared] + [(one, number * SEED_STEP) for number, one in enumerate(own, 1)]


class SeededReader:
    """Seeding takes longer than reading a simple item. So a generator is seeded only once the dataset has been seen to
    use it, and what was read until then is read again."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.unused = {entry: entry[0].state() for entry in generators_for(dataset)}
        self.used: list[tuple[Generator, int]] = []

    def read(self, indices: Sequence[int], seeds: Sequence[int]) -> list[Any]:
        """An item that fails is its exception."""
        while True:
            items = self._read_together(indices) or list(map(self._read_one, indices, seeds))
            used = [entry for entry, state in self.unused.items() if entry[0].state() != state]
            if not used:
                return items
            for entry in used:
                del self.unused[entry]
            self.used += used

    def _read_together(self, indices: Sequence[int]) -> list[Any]:
        if self.used or not hasattr(self.dataset, "__getitems__"):
            return []
        try:
            items = self.dataset.__getitems__(list(indices))
        except Exception:  # reading them one by one shows whose it is
            return []
        return items if isinstance(items, list) and len(items) == len(indices) else []

    def _read_one(self, index: int, seed: int) -> Any:
        for generator, offset in self.used:
            generator.seed((seed + offset) % 2**64)
        try:
            return self.dataset[index]
        except Exception as error:
            return error
