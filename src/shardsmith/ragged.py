"""The one type for lists of ids of unequal length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike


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
    def concatenate(cls, parts: Sequence[Ragged]) -> Ragged:
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        return cls.from_lengths(values, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def slice(self, start: int, stop: int) -> Ragged:
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: np.ndarray) -> Ragged:
        # Arrow copies whole rows, where NumPy would need an index for every id.
        return Ragged.from_arrow(self.to_arrow(large=True).take(_wrap(rows)))

    def tolist(self) -> list[list[int]]:
        values = self.values.tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_arrow(self, large: bool = False) -> pa.ListArray | pa.LargeListArray:
        if large:
            return pa.LargeListArray.from_arrays(_wrap(self.offsets), _wrap(self.values))
        return pa.ListArray.from_arrays(_wrap(self.offsets.astype(np.int32, casting="same_value")), _wrap(self.values))


# `pa.array` and `Array.to_numpy` import pandas, which would double a short job's start-up. These two do not.
def _wrap(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _view(array: pa.Array) -> np.ndarray:
    dtype = np.dtype(str(array.type))
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
