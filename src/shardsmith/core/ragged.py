"""The one type for lists of ids of unequal length."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

# Arrow is imported where it is used, so that checking a config does not wait for it.
if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import ArrayLike, DTypeLike

SHORT_ROW = 4  # below this mean length, an index for every value costs less than a copy for every row


def ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    positions = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


@dataclass(frozen=True)
class Ragged:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`. Offsets are int64, from 0 to `len(values)`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: ArrayLike) -> Ragged:
        lengths = np.asarray(lengths, np.int64)
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]], dtype: DTypeLike = np.int32) -> Ragged:
        return cls.from_lengths(np.fromiter(chain.from_iterable(rows), dtype), [len(row) for row in rows])

    @classmethod
    def from_arrow(cls, array: pa.ListArray | pa.LargeListArray) -> Ragged:
        """A view of the array's values, with no copy."""
        offsets = _view(array.offsets).astype(np.int64)
        return cls(_view(array.values)[offsets[0] : offsets[-1]], offsets - offsets[0])

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Ragged:
        return cls(matrix.reshape(-1), np.arange(len(matrix) + 1) * matrix.shape[1])

    @classmethod
    def from_ranges(cls, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Ragged:
        """Row `i` is a copy of `lengths[i]` values from `starts[i]` on.

        Ranges may overlap. One that passes an end of `values` repeats the value at that end.
        """
        stops, total = starts + lengths, int(lengths.sum())
        if total <= SHORT_ROW * len(lengths) or starts.min() < 0 or stops.max() > len(values):
            return cls.from_lengths(values.take(ranges(starts, lengths), mode="clip"), lengths)
        # The ranges are every other row of one array. The rows between them may run backwards, but are never read.
        # Arrow reserves memory by the mean length of all rows, which the first and last offsets set to that of ours.
        bounds = np.empty(2 * len(starts) + 2, np.int64)
        bounds[0], bounds[1:-1:2], bounds[2:-1:2], bounds[-1] = 0, starts, stops, min(3 * total, len(values))
        return cls(values, bounds).take(np.arange(1, 2 * len(starts), 2))

    @classmethod
    def concatenate(cls, parts: Sequence[Ragged]) -> Ragged:
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        return cls.from_lengths(values, np.concatenate([part.lengths for part in parts]))

    @classmethod
    def collect(cls, parts: Iterable[Ragged], dtype: DTypeLike, likely_most: int) -> Ragged:
        """Like `concatenate`, but never holds the values twice. Room that is never written costs no memory."""
        values, lengths, filled = np.empty(likely_most, dtype), [np.empty(0, np.int64)], 0
        for part in parts:
            stop = filled + len(part.values)
            if stop > len(values):
                values = np.concatenate([values[:filled], np.empty(stop, dtype)])
            values[filled:stop] = part.values
            filled = stop
            lengths.append(part.lengths)
        return cls.from_lengths(values[:filled], np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def slice(self, start: int, stop: int) -> Ragged:
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: np.ndarray) -> Ragged:
        import pyarrow as pa

        # Seen as byte strings, rows are copied whole. NumPy, and Arrow's lists, would need an index for every id.
        width = self.values.itemsize
        buffers = [None, pa.py_buffer(self.offsets * width), pa.py_buffer(np.ascontiguousarray(self.values))]
        taken = pa.Array.from_buffers(pa.large_binary(), len(self), buffers).take(_wrap(rows))
        offsets = np.frombuffer(taken.buffers()[1], np.int64, len(rows) + 1) // width
        return Ragged(np.frombuffer(taken.buffers()[2] or b"", self.values.dtype, offsets[-1]), offsets)

    def replace(self, rows: np.ndarray, others: Ragged) -> Ragged:
        """A copy in which these rows are those of `others`."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        return Ragged.concatenate([self, others]).take(order)

    def sums(self) -> np.ndarray:
        """The sum of each row."""
        sums = np.zeros(len(self), np.int64)
        filled = self.lengths > 0
        sums[filled] = np.add.reduceat(self.values, self.offsets[:-1][filled], dtype=np.int64)
        return sums

    def count(self, positions: np.ndarray) -> np.ndarray:
        """How many of these sorted positions in `values` each row holds."""
        return np.diff(np.searchsorted(positions, self.offsets))

    def heads(self, lengths: np.ndarray) -> Ragged:
        """The first `lengths[i]` values of each row."""
        if np.array_equal(lengths, self.lengths):
            return self
        return Ragged.from_ranges(self.values, self.offsets[:-1], lengths)

    def truncate(self, length: int, keep_last: np.ndarray | int = 0) -> Ragged:
        """Cut each row to `length` values, of which `keep_last` come from its end."""
        lengths = np.minimum(self.lengths, length)
        starts = np.column_stack([self.offsets[:-1], self.offsets[1:] - keep_last]).ravel()
        parts = np.column_stack([lengths - keep_last, np.full_like(lengths, keep_last)]).ravel()
        return Ragged.from_lengths(self.values[ranges(starts, parts)], lengths)

    def wrap(self, prefix: Sequence[int], suffix: Sequence[int]) -> Ragged:
        """Put these values before and after each row."""
        if not prefix and not suffix:
            return self
        offsets = self.offsets + np.arange(len(self.offsets)) * (len(prefix) + len(suffix))
        values = np.empty(offsets[-1], self.values.dtype)
        inner = np.ones(len(values), bool)
        for first, added in ((offsets[:-1], prefix), (offsets[1:] - len(suffix), suffix)):
            for step, value in enumerate(added):
                values[first + step] = value
                inner[first + step] = False
        values[inner] = self.values
        return Ragged(values, offsets)

    def strip(self, value: int) -> Ragged:
        """Take one `value` off each end that has it. No row may be empty."""
        opens, closes = self.values[self.offsets[:-1]] == value, self.values[self.offsets[1:] - 1] == value
        if not (opens.any() or closes.any()):
            return self
        return Ragged.from_ranges(self.values, self.offsets[:-1] + opens, np.maximum(self.lengths - opens - closes, 0))

    def append(self, value: int, where: np.ndarray) -> Ragged:
        """Put a value at the end of the rows for which `where` is true."""
        if not where.any():
            return self
        values = np.insert(self.values, self.offsets[1:][where], value)
        return Ragged.from_lengths(values, self.lengths + where)

    def tolist(self) -> list[list[int]]:
        values = self.values.tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_arrow(self, large: bool = False) -> pa.ListArray | pa.LargeListArray:
        import pyarrow as pa

        if large:
            return pa.LargeListArray.from_arrays(_wrap(self.offsets), _wrap(self.values))
        return pa.ListArray.from_arrays(_wrap(self.offsets.astype(np.int32, casting="same_value")), _wrap(self.values))


Rows = dict[str, Ragged]  # the columns of some rows, by name


# `pa.array` and `Array.to_numpy` import pandas, which would double a short job's start-up. These two do not.
def _wrap(values: np.ndarray) -> pa.Array:
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _view(array: pa.Array) -> np.ndarray:
    dtype = np.dtype(str(array.type))
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
