"""Reads items so that each one's random numbers depend on its own seed alone."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def _numpy_state() -> object:
    state: Any = np.random.get_state()
    return state[1].tobytes(), state[2:]


def _torch_state() -> object:
    return sys.modules["torch"].get_rng_state().numpy().tobytes() if "torch" in sys.modules else None


# The global generators: how to get each one's state, and how to seed it. NumPy and PyTorch get different halves of the
# seed, since they would draw the same bits from one.
GENERATORS: dict[Callable[[], object], Callable[[int], object]] = {
    random.getstate: random.seed,
    _numpy_state: lambda seed: np.random.seed(seed & 0xFFFFFFFF),
    _torch_state: lambda seed: sys.modules["torch"].default_generator.manual_seed(seed >> 32),
}


class SeededReader:
    """Seeding takes longer than reading a simple item. So a generator is seeded only once the dataset has been seen to
    use it, and what was read until then is read again."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.unused = {state_of: state_of() for state_of in GENERATORS}
        self.seeders: list[Callable[[int], object]] = []

    def read(self, indices: Sequence[int], seeds: Sequence[int]) -> list[Any]:
        """An item that fails is its exception."""
        while True:
            items = self._read_together(indices) or list(map(self._read_one, indices, seeds))
            used = [state_of for state_of, state in self.unused.items() if state_of() != state]
            if not used:
                return items
            for state_of in used:
                del self.unused[state_of]
                self.seeders.append(GENERATORS[state_of])

    def _read_together(self, indices: Sequence[int]) -> list[Any]:
        if self.seeders or not hasattr(self.dataset, "__getitems__"):
            return []
        try:
            items = self.dataset.__getitems__(list(indices))
        except Exception:  # reading them one by one shows whose it is
            return []
        return items if isinstance(items, list) and len(items) == len(indices) else []

    def _read_one(self, index: int, seed: int) -> Any:
        for seeder in self.seeders:
            seeder(seed)
        try:
            return self.dataset[index]
        except Exception as error:
            return error
