"""Turn draws into partitions.

`valid` takes the lowest draws and `test` the highest, so changing one share moves no document of the other.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from shardsmith.partition.labels import TEST, TRAIN, VALID

DRAWS = 2**64


@dataclass(frozen=True)
class Thresholds:
    valid_below: int
    test_from: int

    @classmethod
    def of_shares(cls, valid: float, test: float) -> "Thresholds":
        return cls(int(valid * DRAWS), DRAWS - int(test * DRAWS))

    def label(self, draws: np.ndarray) -> np.ndarray:
        labels = np.full(len(draws), TRAIN, np.uint8)
        labels[draws < self.valid_below] = VALID
        labels[draws >= self.test_from] = TEST
        return labels

    def filling(self, empty: int, draws: np.ndarray) -> "Thresholds | None":
        """The nearest thresholds that give partition `empty` one of the sorted, distinct `draws`, and empty no other."""
        if empty == VALID:
            options = [Thresholds(int(draw) + 1, max(self.test_from, int(draw) + 1)) for draw in draws[:1]]
        elif empty == TEST:
            options = [Thresholds(min(self.valid_below, int(draw)), int(draw)) for draw in draws[-1:]]
        else:
            options = [replace(self, valid_below=int(draw)) for draw in draws[draws < self.valid_below][-1:]]
            options += [replace(self, test_from=int(draw) + 1) for draw in draws[draws >= self.test_from][:1]]
        filled = set(self.label(draws))
        options = [option for option in options if filled < set(option.label(draws))]
        return min(options, key=self._distance, default=None)

    def deciding_draws(self, chunks: Iterable[np.ndarray]) -> np.ndarray:
        """All that `filling` needs of a corpus: the three lowest and three highest draws of each partition."""
        kept = np.empty(0, np.uint64)
        for draws in chunks:
            draws = np.unique(np.concatenate([kept, draws]))
            labels = self.label(draws)
            runs = (draws[labels == label] for label in (VALID, TRAIN, TEST))
            kept = np.unique(np.concatenate([end for run in runs for end in (run[:3], run[-3:])]))
        return kept

    def _distance(self, other: "Thresholds") -> int:
        return abs(self.valid_below - other.valid_below) + abs(self.test_from - other.test_from)
