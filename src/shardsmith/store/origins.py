"""Origins, which `split` writes beside its segments: the file, line and id of consecutive records."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.ragged import Ragged
from shardsmith.store.cache import Cache
from shardsmith.store.packed import Numbers, write_packed
from shardsmith.store.provenance import OriginsFile

# `trace` unpacks a whole file to find one record, and `split` holds one in memory.
MOST_WEIGHT = 2**25  # in bytes of memory
RECORD_WEIGHT, BATCH_WEIGHT = 32, 500


class Ids(msgspec.Struct, frozen=True):
    """`Cells`, packed."""

    text: bytes
    lengths: Numbers
    is_json: Numbers


class PackedOrigins(msgspec.Struct, frozen=True):
    """The records come in runs, within which the file is the same and the lines do not fall."""

    files: list[str]  # of each run
    run_lengths: Numbers
    first_lines: Numbers
    line_steps: Numbers  # how far each record starts below the one before it in its run
    positions: Numbers  # among the records that start on its line, from 1; or 0 if it is the only one
    is_document: Numbers
    ids: Ids | None


class OriginsBatch(NamedTuple):
    """Some consecutive records of one file."""

    file: str
    lines: np.ndarray
    is_document: np.ndarray
    ids: Cells | None = None


class OriginsWriter:
    """Takes records in the order in which they are read. The names of its files start with `place`."""

    def __init__(self, cache: Cache, place: str, reason: str) -> None:
        self._cache, self._place, self._reason = cache, place, reason
        self._files: list[OriginsFile] = []
        self._batches: list[OriginsBatch] = []
        self._weight = 0
        self._earlier_on_line = 0  # records in the files so far that start on the same line as the next

    def add(self, batch: OriginsBatch) -> None:
        if self._weight > MOST_WEIGHT:
            last = self._batches[-1]
            self._write(line_goes_on=(last.file, last.lines[-1]) == (batch.file, batch.lines[0]))
        self._batches.append(batch)
        self._weight += BATCH_WEIGHT + RECORD_WEIGHT * len(batch.lines)
        self._weight += len(batch.ids.texts.values) if batch.ids else 0

    def finish(self) -> list[OriginsFile]:
        if self._batches:
            self._write(line_goes_on=False)
        return self._files

    def _write(self, line_goes_on: bool) -> None:
        batches, self._batches, self._weight = self._batches, [], 0
        lines = np.concatenate([batch.lines for batch in batches])
        is_document = np.concatenate([batch.is_document for batch in batches])
        steps = np.diff(lines, prepend=lines[0])
        files, starts = _runs(batches, steps)

        follows_on_line = np.append(steps == 0, line_goes_on)
        follows_on_line[starts] = False
        follows_on_line[0] = self._earlier_on_line > 0
        positions = _positions(follows_on_line, self._earlier_on_line)
        self._earlier_on_line = int(positions[-1]) if line_goes_on else 0

        steps[starts] = 0
        columns = np.diff(starts, append=len(lines)), lines[starts], steps, positions, is_document
        run_lengths, first_lines, line_steps, packed_positions, flags = map(Numbers.of, columns)
        origins = PackedOrigins(files, run_lengths, first_lines, line_steps, packed_positions, flags, _ids(batches))
        path = f"{self._place}.{len(self._files)}.{self._reason}.origins"
        checksum = write_packed(self._cache.path(path), origins)
        documents, least, most = int(np.count_nonzero(is_document)), int(lines.min()), int(lines.max())
        self._files.append(OriginsFile(path, checksum, len(lines), documents, self._reason, least, most))


def _runs(batches: Sequence[OriginsBatch], steps: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The file and the first record of each run. An archive may hold two files of one name in a row."""
    firsts = np.cumsum([0, *(len(batch.lines) for batch in batches[:-1])])
    is_start = steps < 0
    is_start[firsts] |= [not number or batch.file != batches[number - 1].file for number, batch in enumerate(batches)]
    starts = np.flatnonzero(is_start)
    return [batches[number].file for number in (np.searchsorted(firsts, starts, "right") - 1).tolist()], starts


def _positions(follows_on_line: np.ndarray, earlier: int) -> np.ndarray:
    """The flags say which records start on the line of the one before. The last is for the record after these."""
    follows, is_followed = follows_on_line[:-1], follows_on_line[1:]
    if not follows_on_line.any():
        return np.zeros(len(follows), np.uint8)
    numbers = np.arange(len(follows))
    first_on_line = np.maximum.accumulate(np.where(follows, -earlier, numbers))
    return np.where(follows | is_followed, numbers - first_on_line + 1, 0)


def _ids(batches: Sequence[OriginsBatch]) -> Ids | None:
    if not (parts := [batch.ids for batch in batches if batch.ids is not None]):
        return None
    cells = Cells.concatenate(parts)
    return Ids(cells.texts.values.tobytes(), Numbers.of(cells.texts.lengths), Numbers.of(cells.is_json))


class RecordOrigins:
    """One file of origins, unpacked. Its records are numbered from 0."""

    def __init__(self, packed: PackedOrigins, lines_above: int) -> None:
        self._packed = packed
        lengths = packed.run_lengths.array()
        passed = Ragged.from_lengths(np.cumsum(packed.line_steps.array()), lengths)
        shifts = packed.first_lines.array() + lines_above - passed.values[passed.offsets[:-1]]
        self._lines = Ragged(passed.values + np.repeat(shifts, lengths), passed.offsets)  # a row for each run
        self.documents = np.flatnonzero(packed.is_document.array())  # the record behind each

    def place(self, record: int) -> tuple[str, int, int]:
        """The record's file, line and position."""
        run = np.searchsorted(self._lines.offsets, record, "right") - 1
        return self._packed.files[run], int(self._lines.values[record]), self._packed.positions[record]

    def id(self, record: int) -> object:
        return None if self._ids is None else self._ids.slice(record, record + 1).values()[0]

    @cached_property
    def _ids(self) -> Cells | None:
        if (ids := self._packed.ids) is None:
            return None
        texts = Ragged.from_lengths(np.frombuffer(ids.text, np.uint8), ids.lengths.array())
        return Cells(texts, ids.is_json.array().astype(bool))

    def of_file(self, file: str) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of that file's records, and their lines."""
        is_its_run = np.array([name == file for name in self._packed.files])
        records = np.flatnonzero(np.repeat(is_its_run, self._lines.lengths))
        return records, self._lines.values[records]
