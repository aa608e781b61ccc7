"""The values that some records hold in one column, whatever the format that they were read from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_arrow, to_strings

NUMBER = r"^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)\s*$"


@dataclass(frozen=True)
class Cells:
    """A string is held as its text, and any other value as its JSON. Null is empty, and counts as JSON."""

    texts: Ragged
    is_json: np.ndarray

    @classmethod
    def of_fields(cls, texts: Ragged) -> Cells:
        """The cells of a format in which everything is text, so that an empty one stands for null."""
        return cls(texts, texts.lengths == 0)

    @classmethod
    def nulls(cls, count: int) -> Cells:
        return cls.of_fields(Ragged(np.empty(0, np.uint8), np.zeros(count + 1, np.int64)))

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        texts = Ragged.concatenate([part.texts for part in parts])
        return cls(texts, np.concatenate([part.is_json for part in parts]))

    def __len__(self) -> int:
        return len(self.is_json)

    @property
    def is_null(self) -> np.ndarray:
        return self.is_json & (self.texts.lengths == 0)

    def slice(self, start: int, stop: int) -> Cells:
        return Cells(self.texts.slice(start, stop), self.is_json[start:stop])

    def take(self, rows: np.ndarray) -> Cells:
        return Cells(self.texts.take(rows), self.is_json[rows])

    def values(self) -> list[Any]:
        """Each cell as a Python value."""
        cells = zip(to_strings(self.texts), self.is_json.tolist(), strict=True)
        return [json.loads(text or "null") if is_json else text for text, is_json in cells]

    def is_number(self) -> np.ndarray:
        """Which cells are numbers, or texts that spell one."""
        import pyarrow.compute as pc

        matches = pc.match_substring_regex(to_arrow(self.texts), NUMBER, ignore_case=True)
        return np.from_dlpack(matches.cast("uint8")).astype(bool)

    def numbers(self) -> np.ndarray:
        """Each cell as a float, which is NaN if the cell is null or no number."""
        import pyarrow.compute as pc

        rows = np.flatnonzero(self.is_number())
        spelt = pc.ascii_trim_whitespace(to_arrow(self.texts.take(rows)))
        numbers = np.full(len(self), np.nan)
        numbers[rows] = np.from_dlpack(spelt.cast("float64"))
        return numbers
