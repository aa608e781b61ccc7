"""What rows are made from: the ids of a chunk's documents, and what is known about them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardsmith.core.ragged import Ragged


class Stretches(NamedTuple):
    """Runs of ids, in order and not overlapping. Each lies within one document."""

    starts: np.ndarray  # positions among the chunk's ids
    lengths: np.ndarray

    def up_to(self, length: int) -> "Stretches":
        fits = (self.lengths > 0) & (self.lengths <= length)
        return Stretches(self.starts[fits], self.lengths[fits])

    def insides(self, size: int) -> np.ndarray:
        """For each of `size` ids, whether a cut just before it would divide a stretch."""
        edges = np.column_stack([self.starts + 1, self.starts + self.lengths]).ravel()
        run_lengths = np.diff(edges, prepend=0, append=size)
        return np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)

    def back_out(self, cuts: np.ndarray) -> np.ndarray:
        """Move each cut that would divide a stretch back to the stretch's start."""
        if not len(self.starts):
            return cuts
        before = np.maximum(np.searchsorted(self.starts, cuts, "right") - 1, 0)
        starts = self.starts[before]
        return np.where((starts < cuts) & (cuts < starts + self.lengths[before]), starts, cuts)


@dataclass(frozen=True)
class Documents:
    ids: Ragged
    # For conversations: whether each of `ids.values` is trained. Their template has put in every special token, so
    # rows add none.
    trained: np.ndarray | None = None
    # Stretches that no cut may divide if they fit in a row, such as the pieces of an infilled document.
    whole: Stretches | None = None

    @classmethod
    def of(cls, ids: Ragged, trained: np.ndarray | None, pieces: Ragged | None) -> "Documents":
        """`pieces` has the lengths of the stretches that make up each document, or none for one that may be cut."""
        if pieces is None:
            return cls(ids, trained)
        uncounted = np.cumsum(ids.lengths - pieces.sums()) - (ids.lengths - pieces.sums())  # in earlier documents
        starts = np.cumsum(pieces.values) - pieces.values + np.repeat(uncounted, pieces.lengths)
        return cls(ids, trained, Stretches(starts, pieces.values))

    def __len__(self) -> int:
        return len(self.ids)
