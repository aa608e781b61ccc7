"""Tests on a record's other columns."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from shardsmith.config.curation import Condition, Value
from shardsmith.core.cells import Cells
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import distinct, from_strings, to_strings
from shardsmith.curate.sieve import Sieve

EXACT_FLOATS = 2**53  # above this, neighbouring whole numbers are the same float


def apply(sieve: Sieve, where: Mapping[str, Condition], columns: Mapping[str, Cells]) -> None:
    for name, condition in where.items():
        sieve.drop(f"where.{name}", ~passes(columns[name], condition))


def passes(cells: Cells, condition: Condition) -> np.ndarray:
    passing = ~(cells.is_null | _is_nan(cells))
    if condition.among:
        passing &= _is_among(cells, condition.among)
    if condition.not_among:
        passing &= ~_is_among(cells, condition.not_among)
    if condition.needs_number:
        numbers = cells.numbers()
        passing &= numbers >= (-np.inf if condition.min is None else condition.min)
        passing &= numbers <= (np.inf if condition.max is None else condition.max)
    return passing


def _is_nan(cells: Cells) -> np.ndarray:
    """It is how pandas writes a missing value, so it counts as a null."""
    is_nan = cells.is_json & (cells.texts.lengths == len("NaN"))
    is_nan[is_nan] = np.isin(cells.texts.values[cells.texts.offsets[:-1][is_nan]], list(b"Nn"))
    return is_nan


def _is_among(cells: Cells, values: Sequence[Value]) -> np.ndarray:
    """A cell that holds a list is among the values if any of its items is."""
    among = _equals_any(cells.texts, values)
    rows = np.flatnonzero(cells.is_json & ~cells.is_null)
    rows = rows[cells.texts.values[cells.texts.offsets[rows]] == ord("[")]
    if len(rows):
        lists = cells.take(rows).values()
        items = from_strings([_spelling(item) for own in lists for item in own])
        owners = np.repeat(rows, list(map(len, lists)))
        among[owners[_equals_any(items, values)]] = True
    return among


def _spelling(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _equals_any(cells: Ragged, values: Sequence[Value]) -> np.ndarray:
    """In CSV everything is text, so `3` equals "3.0", and `true` equals "True"."""
    spellings = set(map(_spelling, values))
    for flag in (value for value in values if isinstance(value, bool)):
        spellings |= {str(flag), str(flag).upper()}
    texts, which = distinct(cells)
    among = np.array([text in spellings for text in to_strings(texts)], bool)
    numbers = [value for value in values if not isinstance(value, str | bool) and abs(value) < EXACT_FLOATS]
    if numbers:
        among |= np.isin(Cells.of_fields(texts).numbers(), numbers)
    return among[which]
