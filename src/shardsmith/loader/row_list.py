"""Rows on their way from a data set to a collator."""

from collections import UserDict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shardsmith.core.ragged import Ragged, Rows


class Row(UserDict[str, np.ndarray]):
    """A row's columns, as int64 arrays.

    It is no `dict`, because `Trainer` strips a dict of the columns that the model does not take, such as `seq_lengths`.
    """


class RowList(Sequence[Row]):
    """A list of rows to any caller. Our collator takes its `columns` instead, and so never handles single rows."""

    def __init__(self, columns: Rows) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns["input_ids"])

    def __getitem__(self, index: Any) -> Any:
        numbers = range(len(self))[index]
        return self._row(numbers) if isinstance(numbers, int) else [self._row(number) for number in numbers]

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(len(self)))

    def _row(self, number: int) -> Row:
        return Row({name: column[number].astype(np.int64) for name, column in self.columns.items()})


def columns_of(rows: Sequence[Mapping[str, Any]]) -> Rows:
    """The rows may hold lists, arrays or tensors."""
    if isinstance(rows, RowList):
        return rows.columns
    return {name: join([np.asarray(row[name]) for row in rows]) for name in rows[0]}


def join(rows: Sequence[np.ndarray]) -> Ragged:
    return Ragged.from_lengths(np.concatenate(rows), [len(row) for row in rows])
