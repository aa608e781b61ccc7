"""Name the first row that fails a check."""

import numpy as np

from shardsmith.core.ragged import Ragged


class BadRow(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def refuse_rows(bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise BadRow(int(bad.argmax()), problem)


def refuse_values(column: Ragged, bad: np.ndarray, problem: str, at: np.ndarray | None = None) -> None:
    """`bad` has a flag for each value, or for each of the positions `at`. `problem` may show the value as `{}`."""
    if bad.any():
        position = bad.argmax() if at is None else at[bad.argmax()]
        row = np.searchsorted(column.offsets, position, "right") - 1
        raise BadRow(int(row), problem.format(column.values[position]))
