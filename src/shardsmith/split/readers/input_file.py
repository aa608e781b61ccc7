"""What every reader is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.config.formats import FORMATS
from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_arrow
from shardsmith.split import strings
from shardsmith.split.readers.settings import Reading, Report, Span

Batch = list[pa.Array]
Skip = Callable[[str, int, str], None]  # takes a bad record's file, line and cause

BLOCK_BYTES = 2**20  # read at a time: small enough to stay in the processor's cache between passes
MAX_RECORD_BYTES = 128 * 10**6
COLUMNS_LISTED = 50


@dataclass(frozen=True)
class Records:
    """Some records of one file."""

    file: str  # as errors name it
    texts: list[pa.Array]  # for each text column, a `large_string` array of valid UTF-8 in which a null is ""
    cells: list[Cells]  # for each of `Reading.cells`
    lines: np.ndarray  # on which each record starts, from 1; in Parquet and Arrow, its row
    conversations: Ragged | None = None  # of a chat source, each as JSON; `texts` then has their plain text
    positions: np.ndarray | None = None  # of each among the records, good or bad, that start on its line; from 1

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> Records:
        texts = [strings.take(column, rows) for column in self.texts]
        conversations = None if self.conversations is None else self.conversations.take(rows)
        cells = [column.take(rows) for column in self.cells]
        return Records(self.file, texts, cells, self.lines[rows], conversations, self.positions_of(rows))

    def positions_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.positions is None else self.positions[rows]


class BadRow(NamedTuple):
    line: int
    cause: str
    cure: str


@dataclass
class InputFile:
    """An open file, and how to read it."""

    name: str
    stream: IO[bytes]
    format: str
    reading: Reading
    span: Span | None
    report: Report
    bad_rows: list[BadRow] = field(default_factory=list)  # those met since the last records were handed on

    @property
    def wanted(self) -> list[int | str]:
        """The text columns, then those of the cells."""
        return [*self.reading.columns, *(cell.column for cell in self.reading.cells)]

    @property
    def is_at_start(self) -> bool:
        """False for a later span, which can leave the checks of the file's head to the first."""
        return self.span is None or self.span.start == 0

    def is_text(self, place: int) -> bool:
        return place < len(self.reading.columns)

    def is_optional(self, place: int) -> bool:
        return not self.is_text(place) and self.reading.cells[place - len(self.reading.columns)].optional

    def is_group(self, place: int) -> bool:
        return not self.is_text(place) and self.reading.cells[place - len(self.reading.columns)].is_group

    def key_of(self, place: int) -> str:
        """The config key that asks for this one of the wanted columns."""
        return "column" if self.is_text(place) else self.reading.cells[place - len(self.reading.columns)].key

    def cure_for(self, place: int) -> str:
        """For a wanted column that is not there."""
        if self.is_group(place):
            return "Give this source `group_by: none`, or a `group_by` of its own"
        return f"Set `{self.key_of(place)}`"

    def records(self, columns: Sequence[Cells], lines: np.ndarray, positions: np.ndarray | None = None) -> Records:
        """Records from the cells of each wanted column."""
        count = len(self.reading.columns)
        texts = [to_arrow(cells.texts) for cells in columns[:count]]
        return Records(self.name, texts, list(columns[count:]), lines, positions=positions)

    def error(self, line: int, message: str) -> UserError:
        unit = "row" if FORMATS[self.format].is_binary else "line"
        return UserError(f"{self.name}, {unit} {line}: {message}")

    def reject(self, line: int, cause: str, cure: str) -> None:
        """Note a bad record. `read_file` then stops at it or passes over it, as `bad_rows` says."""
        self.bad_rows.append(BadRow(line, cause, cure))

    def reject_bytes(self, line: int) -> None:
        cure = "If the whole file is not, set `encoding` (such as cp1252 or utf-16); if it is just this record, mend it"
        self.reject(line, "the text is not UTF-8", cure)

    def too_long(self, line: int, hint: str = "Cut it into several records") -> UserError:
        return self.error(line, f"this record is over the limit of {MAX_RECORD_BYTES / 10**6:g} MB. {hint}.")

    def positions(self, names: Sequence[str]) -> list[int | None]:
        """Where each wanted column is among `names`; None for an optional one that is not."""
        positions: list[int | None] = []
        for place, column in enumerate(self.wanted):
            matches = matching(names, column)
            if len(matches) == 1:
                self.note_found(column)
                positions.append(matches[0])
            elif not matches and self.is_optional(place):
                self.note_lacking(names)
                positions.append(None)
            else:
                raise self.column_error(place, names, "is ambiguous" if matches else "is missing")
        return positions

    def note_found(self, column: int | str) -> None:
        if column not in self.report.found:
            self.report.found.append(column)

    def note_lacking(self, names: Sequence[str]) -> None:
        self.report.columns = self.report.columns or list(names[: COLUMNS_LISTED + 1])

    def column_error(self, place: int, names: Sequence[str], fault: str, hint: str = "") -> UserError:
        return UserError(
            f"{self.name}: column {self.wanted[place]!r} {fault}. Columns found: {listed(names)}. "
            f"{self.cure_for(place)}{hint}."
        )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:COLUMNS_LISTED]) or "none"
    return shown + (", ..." if len(names) > COLUMNS_LISTED else "")


def matching(names: Sequence[str], column: int | str) -> list[int]:
    """The positions that `column` may mean. Case and spaces count only between names that differ in nothing else."""
    if isinstance(column, int):
        return [column] if 0 <= column < len(names) else []
    exact = [position for position, name in enumerate(names) if name == column]
    return exact or [position for position, name in enumerate(names) if _plain(name) == _plain(column)]


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()
