"""Turn draws into partitions.

`valid` takes the lowest draws and `test` the highest, so changing one share moves no document of the other.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from shardsmith.core.labels import TEST, TRAIN, VALID

DRAWS = 2**64


@dataclass(frozen=True)
class Thresholds:
    valid_below: int
    test_from: int

    def label(self, draws: np.ndarray) -> np.ndarray:
        labels = np.full(len(draws), TRAIN, np.uint8)
        labels[draws < self.valid_below] = VALID
        labels[draws >= self.test_from] = TEST
        return labels

    def filled(self, wanted: set[int], chunks: Iterable[np.ndarray]) -> Thresholds:
        """The nearest thresholds that give each wanted partition a draw, or these if there are too few draws."""
        draws = self._outer_draws(chunks)
        present = set(self.label(draws).tolist())
        cuts = sorted({self.valid_below, self.test_from, *(draw + step for draw in draws.tolist() for step in (0, 1))})
        options = (Thresholds(*pair) for pair in combinations_with_replacement(cuts, 2))

        def will_do(option: Thresholds) -> bool:
            filled = set(option.label(draws).tolist())
            fills_no_other = filled <= wanted | present
            return wanted <= filled and fills_no_other

        return min(filter(will_do, options), key=self._distance, default=self)

    def _outer_draws(self, chunks: Iterable[np.ndarray]) -> np.ndarray:
        """The three lowest and three highest draws of each partition: no other can change sides."""
        kept = np.empty(0, np.uint64)
        for draws in chunks:
            draws = np.unique(np.concatenate([kept, draws]))
            labels = self.label(draws)
            runs = (draws[labels == label] for label in (VALID, TRAIN, TEST))
            kept = np.unique(np.concatenate([end for run in runs for end in (run[:3], run[-3:])]))
        return kept

    def _distance(self, other: Thresholds) -> int:
        return abs(self.valid_below - other.valid_below) + abs(self.test_from - other.test_from)
