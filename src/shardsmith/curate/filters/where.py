"""Tests on a record's other columns."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from shardsmith.config.curation import Condition, Value
from shardsmith.core.cells import Cells
from shardsmith.core.texts import distinct, to_strings
from shardsmith.curate.sieve import Sieve

EXACT_FLOATS = 2**53  # above this, neighbouring whole numbers are the same float


def apply(sieve: Sieve, where: Mapping[str, Condition], columns: Mapping[str, Cells]) -> None:
    for name, condition in where.items():
        sieve.drop(f"where.{name}", ~passes(columns[name], condition))


def passes(cells: Cells, condition: Condition) -> np.ndarray:
    passing = ~cells.is_null
    if condition.among:
        passing &= _is_among(cells, condition.among)
    if condition.not_among:
        passing &= ~_is_among(cells, condition.not_among)
    if condition.needs_number:
        numbers = cells.numbers()
        passing &= numbers >= (-np.inf if condition.min is None else condition.min)
        passing &= numbers <= (np.inf if condition.max is None else condition.max)
    return passing


def _is_among(cells: Cells, values: Sequence[Value]) -> np.ndarray:
    """In CSV everything is text, so `3` equals "3.0", and `true` equals "True"."""
    spellings = {value if isinstance(value, str) else json.dumps(value) for value in values}
    for flag in (value for value in values if isinstance(value, bool)):
        spellings |= {str(flag), str(flag).upper()}
    texts, which = distinct(cells.texts)
    among = np.array([text in spellings for text in to_strings(texts)], bool)
    numbers = [value for value in values if not isinstance(value, str | bool) and abs(value) < EXACT_FLOATS]
    if numbers:
        among |= np.isin(Cells.of_fields(texts).numbers(), numbers)
    return among[which]
