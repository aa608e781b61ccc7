"""Segments: tables with a row for each document, from which a chunk's columns are read.

`text` is ragged UTF-8. `hashes` holds the text's XXH3-128 as two uint64, and `groups` that of the `group_by` value.
`line_steps` holds how many lines each document lies below the one before it, and `cell.NAME` a further column.
A chat source also has `conversation`, which is JSON, and `conversation_hashes`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.core.ragged import Ragged
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import Chunk, Edit, Slice
from shardsmith.store.tables import Column, Table, narrowed, write_table

if TYPE_CHECKING:
    from shardsmith.core.cells import Cells


class StoredConversations(NamedTuple):
    json: Ragged
    hashes: np.ndarray


@dataclass(frozen=True)
class ReadDocuments:
    """Some consecutive documents of one file."""

    file: str
    lines: np.ndarray
    texts: Ragged
    hashes: np.ndarray
    groups: np.ndarray | None
    cells: dict[str, Cells]  # by the name or position of their column
    conversations: StoredConversations | None = None


class FileRun(msgspec.Struct, array_like=True):
    """The next documents of a segment, which all come from one file."""

    file: str
    documents: int
    first_line: int


class Origins(NamedTuple):
    """Document `i` starts in `files[file_numbers[i]]`, on `lines[i]`."""

    files: list[str]
    file_numbers: np.ndarray
    lines: np.ndarray


def write_segment(path: Path, batches: Sequence[ReadDocuments]) -> None:
    runs, steps = [], []
    for file, of_file in groupby(batches, attrgetter("file")):
        all_lines = [batch.lines for batch in of_file]
        runs.append(FileRun(file, sum(map(len, all_lines)), int(all_lines[0][0])))
        above = all_lines[0][:1]
        for lines in all_lines:  # a batch at a time, which stays in the processor's cache
            steps.append(narrowed(lines - np.concatenate([above, lines[:-1]])))
            above = lines[-1:]
    columns: dict[str, Column] = {
        "text": [batch.texts for batch in batches],
        "hashes": np.concatenate([batch.hashes for batch in batches]),
        "line_steps": np.concatenate(steps),
    }
    if groups := [batch.groups for batch in batches if batch.groups is not None]:
        columns["groups"] = np.concatenate(groups)
    if conversations := [batch.conversations for batch in batches if batch.conversations]:
        columns["conversation"] = [part.json for part in conversations]
        columns["conversation_hashes"] = np.concatenate([part.hashes for part in conversations])
    for name in batches[0].cells:
        columns[f"cell.{name}"] = [batch.cells[name].texts for batch in batches]
        columns[f"is_json.{name}"] = np.concatenate([batch.cells[name].is_json for batch in batches])
    write_table(path, columns, runs)


def write_edit(cache: Cache, table: str, texts: Sequence[Ragged], hashes: np.ndarray) -> Edit:
    write_table(cache.path(table), {"text": texts, "hashes": hashes})
    return Edit(table, name_of_bytes(hashes.data))


def read_texts(cache: Cache, chunk: Chunk) -> Ragged:
    return _read_ragged(cache, _as_edited(chunk), "text")


def read_text(cache: Cache, chunk: Chunk, row: int) -> bytes:
    for rows in _as_edited(chunk).slices:
        if row < rows.stop - rows.start:
            return Table(cache.path(rows.segment)).ragged("text")[rows.start + row].tobytes()
        row -= rows.stop - rows.start
    raise IndexError(row)


def read_conversations(cache: Cache, chunk: Chunk) -> Ragged:
    return _read_ragged(cache, chunk, "conversation")


def read_lengths(cache: Cache, chunk: Chunk) -> np.ndarray:
    """Each document's bytes of text."""
    return _read_array(cache, _as_edited(chunk), "text.lengths").astype(np.int64)


def read_hashes(cache: Cache, chunk: Chunk) -> np.ndarray:
    return _read_array(cache, _as_edited(chunk), "hashes")


def read_identities(cache: Cache, chunk: Chunk) -> np.ndarray:
    """The hashes of what is tokenized: conversations of equal text may differ in their roles or tools."""
    is_chat = "conversation_hashes" in Table(cache.path(chunk.slices[0].segment))
    return _read_array(cache, chunk, "conversation_hashes") if is_chat else read_hashes(cache, chunk)


def read_group_hashes(cache: Cache, chunk: Chunk) -> np.ndarray:
    """The hashes that decide partitions: those of the `group_by` values or, without any, of the texts as read."""
    is_grouped = "groups" in Table(cache.path(chunk.slices[0].segment))
    return _read_array(cache, chunk, "groups" if is_grouped else "hashes")


def read_cells(cache: Cache, chunk: Chunk, column: int | str) -> Cells:
    from shardsmith.core.cells import Cells  # it imports Arrow, which `partition` does without

    return Cells(_read_ragged(cache, chunk, f"cell.{column}"), _read_array(cache, chunk, f"is_json.{column}"))


def read_origins(cache: Cache, chunk: Chunk) -> Origins:
    files: list[str] = []
    file_numbers, lines = [], []
    for table, rows in _tables(cache, chunk):
        runs = table.facts(list[FileRun])
        run_of = np.repeat(np.arange(len(runs)), [run.documents for run in runs])
        passed = np.cumsum(table.array("line_steps"), dtype=np.int64)
        firsts = np.searchsorted(run_of, np.arange(len(runs)))
        shifts = np.array([run.first_line for run in runs]) - passed[firsts] + rows.lines_above
        lines.append((passed + shifts[run_of])[rows.start : rows.stop])
        file_numbers.append(run_of[rows.start : rows.stop] + len(files))
        files += [run.file for run in runs]
    return Origins(files, np.concatenate(file_numbers), np.concatenate(lines))


def _as_edited(chunk: Chunk) -> Chunk:
    return msgspec.structs.replace(chunk, slices=[Slice(chunk.edited, 0, chunk.documents)]) if chunk.edited else chunk


def _read_ragged(cache: Cache, chunk: Chunk, column: str) -> Ragged:
    parts = [table.ragged(column).slice(rows.start, rows.stop) for table, rows in _tables(cache, chunk)]
    return Ragged.concatenate(parts)


def _read_array(cache: Cache, chunk: Chunk, column: str) -> np.ndarray:
    return np.concatenate([table.array(column)[rows.start : rows.stop] for table, rows in _tables(cache, chunk)])


def _tables(cache: Cache, chunk: Chunk) -> Iterator[tuple[Table, Slice]]:
    return ((Table(cache.path(rows.segment)), rows) for rows in chunk.slices)
