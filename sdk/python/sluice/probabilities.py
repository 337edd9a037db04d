"""Tells a model's probabilities from its logits, and turns them into logits."""

from __future__ import annotations

import numpy as np

from sluice.items import Array

KINDS = ("auto", "logits", "probabilities")
# Fewer logits lie between 0 and 1 by chance.
TELLING_VALUES = 16
AMBIGUOUS = (
    'every output of an epoch is between 0 and 1, as after a sigmoid; give the Recorder outputs="probabilities", or '
    'outputs="logits" if they are logits all the same'
)
TINY = np.finfo(np.float32).tiny


def are_fractions(values: Array) -> bool:
    return not ((values < 0) | (values > 1)).any()


def are_distributions(rows: Array) -> bool:
    """The margin is for bfloat16."""
    return are_fractions(rows) and not (abs(rows.sum(1) - 1) > 0.01).any()


class Outputs:
    """Those of one split, since a model may apply its softmax in evaluation alone.

    A softmax shows in each row. A sigmoid shows only in that nothing ever leaves its range.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.first_epoch: int | None = None
        self.fractions = 0

    @property
    def is_ambiguous(self) -> bool:
        return self.kind == "auto" and self.fractions >= TELLING_VALUES

    def as_logits(self, values: Array, epoch: int, *, is_softmax: bool) -> Array:
        """Raises ValueError where they cannot be taken."""
        if self.kind == "logits":
            return values
        if not (are_distributions(values) if is_softmax else are_fractions(values)):
            if self.kind == "probabilities":
                raise ValueError('the outputs are not probabilities, though the Recorder has outputs="probabilities"')
            self.kind = "logits"
            return values
        if is_softmax:
            return np.log(np.maximum(values, TINY))
        if self.kind == "probabilities":
            logits: Array = np.log(np.maximum(values, TINY)) - np.log(np.maximum(1 - values, TINY))
            return logits
        self.first_epoch = epoch if self.first_epoch is None else self.first_epoch
        if epoch > self.first_epoch and self.is_ambiguous:
            raise ValueError(AMBIGUOUS)
        self.fractions += int((values > 0).sum())
        return values
