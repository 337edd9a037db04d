"""The random generators of Python, NumPy and PyTorch: the global ones, and those that an object keeps for itself."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Generator(NamedTuple):
    state: Callable[[], object]  # which can be compared
    seed: Callable[[int], object]  # from 64 bits


def _comparable(state: Any) -> object:
    if isinstance(state, dict):
        return list(map(_comparable, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else state


def as_generator(value: Any) -> Generator | None:
    """NumPy and PyTorch get different halves of a seed, since they would draw the same bits from one."""
    if value is random or (isinstance(value, random.Random) and not isinstance(value, random.SystemRandom)):
        return Generator(value.getstate, value.seed)
    if value is np.random or isinstance(value, np.random.RandomState):
        return Generator(lambda: _comparable(value.get_state(False)), lambda seed: value.seed(seed & 0xFFFFFFFF))
    if isinstance(value, np.random.Generator):
        bits: Any = value.bit_generator
        return Generator(lambda: _comparable(bits.state), lambda seed: setattr(bits, "state", type(bits)(seed).state))
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Generator):
        return Generator(lambda: value.get_state().numpy().tobytes(), lambda seed: value.manual_seed(seed >> 32))
    return None
