"""Pieces of documents, and ways to cut them.

Laid end to end, each with the special ids that open and close it, pieces form a *stream*. A cut is a position in that
stream. Cutting and packing handle only positions, and ids are copied once, when the rows are known.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shardsmith.core.ragged import Ragged, ranges


@dataclass(frozen=True)
class Pieces:
    starts: np.ndarray  # positions among the chunk's ids
    lengths: np.ndarray
    owners: np.ndarray  # the number of the document that each is part of
    opened: np.ndarray  # whether BOS, or what stands for it, comes before the piece
    closed: np.ndarray  # whether EOS follows it

    @classmethod
    def of_documents(cls, starts: np.ndarray, lengths: np.ndarray, numbers: np.ndarray) -> Pieces:
        return cls(starts, lengths, numbers, np.zeros(len(starts), bool), np.zeros(len(starts), bool))

    @classmethod
    def join(cls, parts: Sequence[Pieces]) -> Pieces:
        return cls(*map(np.concatenate, zip(*(part._columns for part in parts), strict=True)))

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.starts, self.lengths, self.owners, self.opened, self.closed

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> np.ndarray:
        """The room that each piece takes in a row."""
        return self.lengths + (self.opened.view(np.int8) + self.closed.view(np.int8))

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each piece starts in the stream, and where the last one ends."""
        return Ragged.from_lengths(self.starts, self.sizes).offsets

    def take(self, index: np.ndarray | slice) -> Pieces:
        return Pieces(*(column[index] for column in self._columns))

    def marked(self, opened: bool = False, closed: bool = False) -> Pieces:
        return replace(self, opened=np.full(len(self), opened), closed=np.full(len(self), closed))

    def separated(self) -> Pieces:
        """With EOS between one piece and the next, and so none after the last."""
        return replace(self, closed=np.arange(len(self)) < len(self) - 1)

    @property
    def ends_document(self) -> np.ndarray:
        """Which pieces are the last of their document, given that its pieces follow each other."""
        return np.append(self.owners[:-1] != self.owners[1:], True)[: len(self)]

    def divide(self, cuts: np.ndarray | list[int]) -> Pieces:
        """Cut the stream at these positions, given in order. An EOS that is cut off becomes a piece with no ids."""
        cuts = np.asarray(cuts, np.int64)
        cut_pieces = np.searchsorted(self.bounds, cuts, "right") - 1
        inside = cuts > self.bounds[cut_pieces]
        if not inside.any():
            return self
        cuts, cut_pieces = cuts[inside], cut_pieces[inside]
        parts = self.take(np.repeat(np.arange(len(self)), np.bincount(cut_pieces, minlength=len(self)) + 1))
        # Each part is still a copy of its whole piece. A cut ends one part and starts the next.
        before = cut_pieces + np.arange(len(cuts))
        places = self.starts[cut_pieces] + (cuts - self.bounds[cut_pieces]) - self.opened[cut_pieces]
        parts.lengths[before + 1] -= places - parts.starts[before + 1]
        parts.starts[before + 1], parts.opened[before + 1] = places, False
        parts.lengths[before], parts.closed[before] = places - parts.starts[before], False
        return parts

    def cut(self, room: int) -> Pieces:
        """Cut each piece wherever a row of `room` ids is full."""
        sizes = self.sizes
        long = np.flatnonzero(sizes > room)
        if not len(long):
            return self
        counts = (sizes[long] - 1) // room
        return self.divide(np.repeat(self.bounds[long], counts) + ranges(1, counts) * room)

    def cut_with_care(self, room: int, insides: np.ndarray | None) -> Pieces:
        """Like `cut`, but only at `free_places`."""
        is_long = self.sizes > room
        long = self.take(is_long)
        free = long.free_places(insides)
        cuts = []
        for start, stop, shift in np.column_stack(
            [long.bounds[:-1], long.bounds[1:], self.bounds[:-1][is_long] - long.bounds[:-1]]
        ).tolist():
            cuts += [cut + shift for cut in cuts_at_free_places(free, start, stop, room)]
        return self.divide(cuts)

    def free_places(self, insides: np.ndarray | None) -> bytes:
        """For each position of the stream, 1 if a row may start there.

        BOS stays with the id after it and EOS with the id before it, or a model could not learn either. `insides`
        marks further ids of the chunk that must stay with the one before.
        """
        if insides is None:
            free = np.ones(self.bounds[-1], bool)
        else:
            # Padded for the first BOS and the last EOS: a range that passes an end would cost an index for every id.
            free = ~Ragged.from_ranges(np.pad(insides, 1), self.starts + 1 - self.opened, self.sizes).values
            free[self.bounds[:-1]] = True
        free[self.bounds[:-1][self.opened] + 1] = False
        free[self.bounds[1:][self.closed] - 1] = False
        return free.tobytes()


def cuts_at_free_places(free: bytes, start: int, stop: int, room: int) -> Iterator[int]:
    """Cut the stream from `start` to `stop` into rows of at most `room` ids."""
    while (full := start + room) < stop:
        start = last_free_place(free, start, full)
        yield start


def last_free_place(free: bytes, start: int, full: int) -> int:
    """Where to end a row that begins at `start`. If no place in it is free, it ends where it is `full`."""
    place = free.rfind(1, start + 1, full + 1)
    return full if place < 0 else place
