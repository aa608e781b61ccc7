"""Columns of text as Arrow `large_string` arrays, built from buffers because `pa.array` would import pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_arrow, from_bytes, to_arrow


def column_of(cells: Sequence[bytes]) -> pa.Array:
    """Nothing checks here that the bytes are UTF-8: see `is_utf8`."""
    return to_arrow(from_bytes(cells))


def take(texts: pa.Array, rows: np.ndarray) -> pa.Array:
    return texts.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


def cut(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Ragged:
    """Copy out the stretches `data[start:stop]`, which are in order and do not overlap."""
    if not len(starts):
        return Ragged.from_lengths(data[:0], [])
    edges = np.stack([starts, stops], axis=1).ravel()
    return from_arrow(take(to_arrow(Ragged(data, edges)), np.arange(0, len(edges), 2)))


def all_utf8(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def is_utf8(data: bytes | np.ndarray) -> bool:
    """As `bytes.decode` would tell, with no copy and no hold on the interpreter's lock."""
    return all_utf8(to_arrow(Ragged(np.frombuffer(data, np.uint8), np.array([0, len(data)]))))
