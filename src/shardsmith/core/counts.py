"""Nested tallies that jobs gather and the meta file adds up."""

from collections.abc import Iterable
from typing import Any

Counts = dict[str, Any]  # each value is a number, or Counts again


def add_up(tallies: Iterable[Counts]) -> Counts:
    total: Counts = {}
    for tally in tallies:
        for name, value in tally.items():
            if isinstance(value, dict):
                total[name] = add_up([total.get(name, {}), value])
            else:
                total[name] = total.get(name, 0) + value
    return total
