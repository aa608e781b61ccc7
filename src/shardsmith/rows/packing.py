"""Decide which pieces share a row."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shardsmith.core.ragged import Ragged, ranges
from shardsmith.rows.pieces import Pieces

MOST_SWAP_DISTANCE = 32  # in documents


@dataclass(frozen=True)
class RowPlan:
    """Row `i` is made of the pieces from `offsets[i]` up to `offsets[i + 1]`."""

    pieces: Pieces
    offsets: np.ndarray
    variants: np.ndarray | None = None  # a number for each row, if the objective makes several kinds

    @classmethod
    def join(cls, plans: Sequence[RowPlan]) -> RowPlan:
        if len(plans) == 1:
            return plans[0]
        pieces = Pieces.join([plan.pieces for plan in plans])
        counts = np.concatenate([np.diff(plan.offsets) for plan in plans])
        variants = [plan.variants for plan in plans if plan.variants is not None]
        offsets = Ragged.from_lengths(pieces.starts, counts).offsets
        return cls(pieces, offsets, np.concatenate(variants) if variants else None)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def firsts(self) -> np.ndarray:
        """The number of each row's first piece."""
        return self.offsets[:-1]

    @property
    def lasts(self) -> np.ndarray:
        return self.offsets[1:] - 1

    def take(self, rows: np.ndarray) -> RowPlan:
        variants = None if self.variants is None else self.variants[rows]
        if len(self.pieces) == len(self):
            return RowPlan(self.pieces.take(rows), np.arange(len(rows) + 1), variants)
        firsts = self.offsets[rows]
        counts = self.offsets[rows + 1] - firsts
        index = Ragged.from_lengths(ranges(firsts, counts), counts)
        return RowPlan(self.pieces.take(index.values), index.offsets, variants)

    def slice(self, start: int, stop: int) -> RowPlan:
        offsets = self.offsets[start : stop + 1]
        variants = None if self.variants is None else self.variants[start:stop]
        return RowPlan(self.pieces.take(slice(offsets[0], offsets[-1])), offsets - offsets[0], variants)

    def keep_pieces(self, wanted: np.ndarray) -> RowPlan:
        """A row that loses all of its pieces is left out."""
        kept = np.flatnonzero(wanted)
        offsets = np.searchsorted(kept, self.offsets)
        filled = np.diff(offsets) > 0
        variants = None if self.variants is None else self.variants[filled]
        return RowPlan(self.pieces.take(kept), np.append(0, offsets[1:][filled]), variants)

    def with_last_closed(self, closed: np.ndarray | bool) -> RowPlan:
        """Say for each row whether EOS follows its last piece."""
        flags = self.pieces.closed.copy()
        flags[self.lasts] = closed
        return replace(self, pieces=replace(self.pieces, closed=flags))


def one_to_a_row(pieces: Pieces) -> RowPlan:
    return RowPlan(pieces, np.arange(len(pieces) + 1))


def concatenate(documents: Pieces, cuts: np.ndarray | list[int]) -> RowPlan:
    """Lay the documents end to end, and start a new row at each cut."""
    pieces = documents.divide(cuts)
    if not len(pieces):
        return one_to_a_row(pieces)
    return RowPlan(pieces, np.concatenate([[0], np.searchsorted(pieces.bounds, cuts), [len(pieces)]]))


def even_cuts(documents: Pieces, room: int) -> np.ndarray:
    """The places where the rows are full."""
    return np.arange(room, documents.bounds[-1], room)


def ending_at(documents: Pieces, room: int, distances: Sequence[int]) -> np.ndarray:
    """The numbers of the documents that end at one of these distances from a multiple of `room`."""
    is_listed = np.zeros(room, bool)
    is_listed[list(distances)] = True
    ends = documents.bounds[1:]
    return np.flatnonzero(is_listed[ends - ends // room * room])  # NumPy divides much faster than it takes remainders


def avoid_ends(documents: Pieces, room: int, awkward: Sequence[int]) -> Pieces:
    """Swap shuffled documents until none ends at an `awkward` distance from one of the `even_cuts`.

    A document that ends there would leave its row an id short. Where no swap helps, as when all documents have one
    length, the rest keep their order.
    """
    is_awkward = {distance % room for distance in awkward}
    ends, sizes, order = documents.bounds[1:].copy(), documents.sizes, np.arange(len(documents))
    for first in ending_at(documents, room, awkward).tolist():
        if ends[first] % room not in is_awkward:
            continue  # an earlier swap has moved it
        for second in range(first + 1, min(first + MOST_SWAP_DISTANCE, len(documents))):
            moved_ends = ends[first:second] + (sizes[second] - sizes[first])
            if is_awkward.isdisjoint((moved_ends % room).tolist()):
                ends[first:second] = moved_ends
                for column in (sizes, order):
                    column[first], column[second] = column[second], column[first]
                break
        else:
            break
    return documents.take(order)


def best_fit(pieces: Pieces, room: int) -> RowPlan:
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
    return RowPlan(pieces.take(index.values), index.offsets)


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
