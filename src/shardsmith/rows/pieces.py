"""Stretches of documents, and ways to cut them. Only positions are handled here: no id is copied."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import ranges


@dataclass(frozen=True)
class Pieces:
    starts: np.ndarray  # positions among the chunk's ids
    lengths: np.ndarray
    closed: np.ndarray  # whether an EOS follows the piece

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> np.ndarray:
        """The room that each piece takes in a row."""
        return self.lengths + self.closed

    def take(self, index: np.ndarray) -> Pieces:
        return Pieces(self.starts[index], self.lengths[index], self.closed[index])

    def close(self, closed: bool = True) -> Pieces:
        return replace(self, closed=np.full(len(self), closed))

    def cut(self, room: int, used: np.ndarray | int = 0) -> Pieces:
        """Cut wherever a row of `room` ids is full, given how much of its first row each piece finds `used`.

        An EOS takes room too, so one that spills over becomes a piece with no ids.
        """
        parts = (used + self.sizes - 1) // room + 1
        if parts.max(initial=1) == 1:
            return self
        starts = np.repeat(self.starts - used, parts) + ranges(0, parts) * room
        return self._divide(parts, starts)

    def cut_after(self, room: int, ids: np.ndarray, ends: IdSet) -> Pieces:
        """Cut pieces, given in order, after the last of `ends` that fits; failing that, where the row is full."""
        long = np.flatnonzero(self.lengths > room)
        cuts = []
        # Each cut depends on the one before it, so this takes a step for every row of a long document.
        for start, length in zip(self.starts[long].tolist(), self.lengths[long].tolist(), strict=True):
            is_end = ends.holds(ids[start : start + length]).tobytes()
            cut = 0
            while length - cut > room:
                cut = is_end.rfind(1, cut, cut + room) + 1 or cut + room
                cuts.append(start + cut)
        starts = np.sort(np.concatenate([self.starts, np.array(cuts, np.int64)]), kind="stable")
        parts = np.diff(np.searchsorted(starts, self.starts), append=len(starts))
        return self._divide(parts, starts)

    def _divide(self, parts: np.ndarray, starts: np.ndarray) -> Pieces:
        """Piece `i` becomes the next `parts[i]` of `starts`, and the last of those inherits its EOS."""
        last = np.cumsum(parts) - 1
        starts[last - parts + 1] = self.starts
        lengths = np.diff(starts, append=0)
        lengths[last] = self.starts + self.lengths - starts[last]
        closed = np.zeros(len(starts), bool)
        closed[last] = self.closed
        return Pieces(starts, lengths, closed)
