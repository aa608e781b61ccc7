"""Rows as Python lists, for the layouts that are pickles."""

from functools import cache

import numpy as np

from shardsmith.core.ragged import Ragged


def int_lists(rows: Ragged, vocabulary_size: int) -> list[list[int]]:
    """Equal ids share one object, so that an id takes 8 bytes and not 40."""
    return Ragged(_every_id(vocabulary_size)[rows.values], rows.offsets).tolist()


@cache
def _every_id(vocabulary_size: int) -> np.ndarray:
    return np.arange(vocabulary_size).astype(object)
