"""Decide which pieces share a row."""

from __future__ import annotations

from bisect import bisect_left, insort
from dataclasses import dataclass

import numpy as np

from shardsmith.core.ragged import Ragged, ranges
from shardsmith.rows.pieces import Pieces


@dataclass(frozen=True)
class Layout:
    """Row `i` is made of the pieces from `offsets[i]` up to `offsets[i + 1]`."""

    pieces: Pieces
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Layout:
        firsts = self.offsets[rows]
        counts = self.offsets[rows + 1] - firsts
        index = Ragged.from_lengths(ranges(firsts, counts), counts)
        return Layout(self.pieces.take(index.values), index.offsets)

    def gather(self, ids: np.ndarray, eos: int | None) -> Ragged:
        """Copy each row's pieces out of the chunk's ids."""
        pieces = Ragged.from_ranges(ids, self.pieces.starts, self.pieces.lengths)
        if eos is not None:
            pieces = pieces.append(eos, self.pieces.closed)
        return Ragged(pieces.values, pieces.offsets[self.offsets])


def one_to_a_row(pieces: Pieces) -> Layout:
    return Layout(pieces, np.arange(len(pieces) + 1))


def concatenate(documents: Pieces, room: int) -> Layout:
    """Lay the documents end to end, and cut wherever a row is full."""
    sizes = documents.sizes
    pieces = documents.cut(room, used=(np.cumsum(sizes) - sizes) % room)
    sizes = pieces.sizes
    firsts = np.flatnonzero((np.cumsum(sizes) - sizes) % room == 0)
    return Layout(pieces, np.append(firsts, len(pieces)))


def best_fit(pieces: Pieces, room: int) -> Layout:
    """Best-fit decreasing: from the longest piece down, each goes to the fullest row that still has room for it.

    Pieces of one size are placed together, so the steps grow with the number of sizes and not of pieces.
    """
    sizes, counts = np.unique(pieces.sizes, return_counts=True)
    open_rows = _OpenRows(room)
    placed = [np.empty(0, np.int64)]
    for size, count in zip(sizes[::-1].tolist(), counts[::-1].tolist(), strict=True):
        while count:
            free = open_rows.tightest(size)
            # The tightest row stays the tightest until no more pieces of this size fit in it.
            each = min(free // size, count)
            rows = open_rows.take(free, count // each)
            open_rows.put(free - each * size, rows)
            placed.append(np.repeat(rows, each))
            count -= each * len(rows)
    row_of_piece = np.empty(len(pieces), np.int64)
    row_of_piece[np.argsort(-pieces.sizes, kind="stable")] = np.concatenate(placed)
    index = Ragged.from_lengths(np.argsort(row_of_piece, kind="stable"), np.bincount(row_of_piece))
    return Layout(pieces.take(index.values), index.offsets)


class _OpenRows:
    """Row numbers, grouped by how much room is free in them. Empty rows never run out."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.started = 0
        self.groups: dict[int, list[np.ndarray]] = {}
        self.frees = [room]  # in order

    def tightest(self, size: int) -> int:
        return self.frees[bisect_left(self.frees, size)]

    def take(self, free: int, most: int) -> np.ndarray:
        if free == self.room:
            self.started += most
            return np.arange(self.started - most, self.started)
        rows = self.groups[free].pop()
        if len(rows) > most:
            self.groups[free].append(rows[most:])
        elif not self.groups[free]:
            del self.groups[free], self.frees[bisect_left(self.frees, free)]
        return rows[:most]

    def put(self, free: int, rows: np.ndarray) -> None:
        if free not in self.groups:
            insort(self.frees, free)
        self.groups.setdefault(free, []).append(rows)
