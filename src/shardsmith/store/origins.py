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
    positions: np.ndarray | None = None  # on their lines, from 1, in a format where records can share one


class OriginsWriter:
    """Takes records in the order in which they are read. The names of its files start with `place`."""

    def __init__(self, cache: Cache, place: str, reason: str) -> None:
        self._cache, self._place, self._reason = cache, place, reason
        self._files: list[OriginsFile] = []
        self._batches: list[OriginsBatch] = []
        self._weight = 0

    def add(self, batch: OriginsBatch) -> None:
        if self._weight > MOST_WEIGHT:
            self._write(following=batch)
        self._batches.append(batch)
        self._weight += BATCH_WEIGHT + RECORD_WEIGHT * len(batch.lines)
        self._weight += len(batch.ids.texts.values) if batch.ids else 0

    def finish(self) -> list[OriginsFile]:
        if self._batches:
            self._write(following=None)
        return self._files

    def _write(self, following: OriginsBatch | None) -> None:
        batches, self._batches, self._weight = self._batches, [], 0
        lines = np.concatenate([batch.lines for batch in batches])
        is_document = np.concatenate([batch.is_document for batch in batches])
        steps = np.diff(lines, prepend=lines[0])
        files, starts = _runs(batches, steps)
        steps[starts] = 0
        origins = PackedOrigins(
            files=files,
            run_lengths=Numbers.of(np.diff(starts, append=len(lines))),
            first_lines=Numbers.of(lines[starts]),
            line_steps=Numbers.of(steps),
            positions=Numbers.of(_positions(batches, following)),
            is_document=Numbers.of(is_document),
            ids=_ids(batches),
        )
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


def _positions(batches: Sequence[OriginsBatch], following: OriginsBatch | None) -> np.ndarray:
    """With 0 for a record that has its line to itself. The first of `following` may share that of the last."""
    if all(batch.positions is None for batch in batches):
        return np.zeros(sum(len(batch.lines) for batch in batches), np.uint8)
    positions = np.concatenate(list(map(_all_positions, batches)))
    next_positions = np.append(positions[1:], _all_positions(following)[0] if following else 1)
    return np.where((positions > 1) | (next_positions > 1), positions, 0)


def _all_positions(batch: OriginsBatch) -> np.ndarray:
    return np.ones(len(batch.lines), np.int64) if batch.positions is None else batch.positions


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

    def positions(self, records: np.ndarray) -> np.ndarray:
        """On their lines, from 1."""
        return np.maximum(self._packed.positions.array()[records], 1)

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
