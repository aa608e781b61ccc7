"""Test many ids at once for membership of a set."""

from collections.abc import Iterable

import numpy as np

BLOCK = 2**16  # ids tested at a time, so that temporaries stay in the processor's cache
FEW_RUNS = 6


class IdSet:
    def __init__(self, ids: Iterable[int], vocabulary_size: int) -> None:
        self.table = np.zeros(vocabulary_size, bool)
        self.table[list(ids)] = True
        edges = np.flatnonzero(np.diff(self.table, prepend=False, append=False))
        self.runs = edges.reshape(-1, 2).tolist()

    def holds(self, ids: np.ndarray) -> np.ndarray:
        found = np.zeros(len(ids), bool)
        for start in range(0, len(ids), BLOCK):
            block, result = ids[start : start + BLOCK], found[start : start + BLOCK]
            # Special ids come in a few runs, and comparing is several times faster than looking up.
            if len(self.runs) <= FEW_RUNS:
                for first, stop in self.runs:
                    result |= (block >= first) & (block <= stop - 1)
            else:
                result[:] = self.table.take(block)
        return found
