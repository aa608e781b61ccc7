"""Pad rows to one width. The filler may be a real token too, so padding is only ever known by position."""

import numpy as np

from shardsmith.core.ragged import Ragged

IGNORE = -100  # the label that losses skip


def real_positions(lengths: np.ndarray, width: int) -> np.ndarray:
    """A matrix that is true for the first `lengths[i]` positions of row `i`."""
    # Each row is a window on `width` trues and as many falses: copying it is faster than comparing every position.
    windows = np.ndarray((width + 1, width), bool, b"\1" * width + b"\0" * width, strides=(1, 1))
    return windows[width - lengths]


def padded(rows: Ragged, real: np.ndarray, filler: int) -> np.ndarray:
    """A matrix that holds the rows' values at the `real` positions."""
    if len(rows.values) == real.size:
        return rows.values.reshape(real.shape)
    matrix = np.full(real.size, filler, rows.values.dtype)
    matrix[real.reshape(-1)] = rows.values
    return matrix.reshape(real.shape)
