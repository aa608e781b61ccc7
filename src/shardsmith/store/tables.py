"""The one format of cached arrays: named columns, each with a checksum, that are mapped into memory when read.

The file holds the columns end to end, then a sealed footer that says where they are, then the footer's length.
A ragged column is two: its values, and its rows' lengths in the narrowest type that holds them.
"""

import mmap
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
import numpy as np
import xxhash

from shardsmith.core.ragged import Ragged
from shardsmith.store.damage import Damaged
from shardsmith.store.files import writing
from shardsmith.store.manifests import sealed, unsealed

Facts = TypeVar("Facts")
Column = np.ndarray | Ragged | Sequence[Ragged]  # the parts of a sequence are stored end to end, with no copy

ALIGNMENT = 64
LENGTH_BYTES = 8
# A column is read whole to check it, and mapping all of its pages in one call is several times faster than one by one.
MAP_FLAGS = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)


class _Place(msgspec.Struct, array_like=True):
    start: int
    size: int
    dtype: str
    row_shape: tuple[int, ...]
    checksum: int


class _Footer(msgspec.Struct):
    columns: dict[str, _Place]
    facts: msgspec.Raw


def write_table(path: Path, columns: Mapping[str, Column], facts: object = None) -> None:
    """`facts` is a small record to keep with the columns."""
    places = {}
    with writing(path) as scratch, scratch.open("wb") as file:
        for name, column in columns.items():
            if isinstance(column, np.ndarray):
                places[name] = _write_array(file, [column])
                continue
            parts = [column] if isinstance(column, Ragged) else column
            places[name] = _write_array(file, [part.values for part in parts])
            places[f"{name}.lengths"] = _write_array(file, [narrowed(np.concatenate([part.lengths for part in parts]))])
        footer = sealed(_Footer(places, msgspec.Raw(msgspec.json.encode(facts))), path)
        file.write(footer + len(footer).to_bytes(LENGTH_BYTES, "little"))


def narrowed(counts: np.ndarray) -> np.ndarray:
    """Numbers from 0 up, in the narrowest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))), copy=False)


def with_row_checks(matrix: np.ndarray) -> np.ndarray:
    """A matrix of uint64 with a sum at the end of each row, for `Table.rows`."""
    return np.column_stack([matrix, _row_checks(matrix, np.arange(len(matrix)))])


def _row_checks(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij->i", matrix) + rows.astype(np.uint64) + np.uint64(1)


def _write_array(file: BinaryIO, parts: Sequence[np.ndarray]) -> _Place:
    file.write(bytes(-file.tell() % ALIGNMENT))
    start, digest = file.tell(), xxhash.xxh3_64()
    for part in parts:
        data = np.ascontiguousarray(part).reshape(-1).view(np.uint8).data
        digest.update(data)
        file.write(data)
    return _Place(start, file.tell() - start, parts[0].dtype.str, parts[0].shape[1:], digest.intdigest())


class Table:
    """Raises `Damaged` when it is opened, or when a column is read. The arrays that it gives are read-only."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            end = file.seek(0, os.SEEK_END) - LENGTH_BYTES
            file.seek(max(end, 0))
            length = int.from_bytes(file.read(), "little")
            if not 0 < length <= end:
                raise Damaged(path)
            file.seek(end - length)
            self._footer = unsealed(file.read(length), _Footer, path)

    def __contains__(self, name: str) -> bool:
        return name in self._footer.columns

    def facts(self, kind: type[Facts]) -> Facts:
        return msgspec.json.decode(self._footer.facts, type=kind)

    def array(self, name: str) -> np.ndarray:
        place = self._footer.columns[name]
        data = self._map(place.start, place.size) if place.size else memoryview(b"")
        if xxhash.xxh3_64_intdigest(data) != place.checksum:
            raise Damaged(self.path)
        return np.frombuffer(data, place.dtype).reshape(-1, *place.row_shape)

    def rows(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Some rows of a matrix that was stored `with_row_checks`. The rest of it is neither read nor checked."""
        place = self._footer.columns[name]
        data = self._map(place.start, place.size, mmap.MAP_SHARED) if len(rows) else memoryview(b"")
        taken = np.frombuffer(data, place.dtype).reshape(-1, *place.row_shape).take(rows, axis=0)
        if not np.array_equal(_row_checks(taken[:, :-1], rows), taken[:, -1]):
            raise Damaged(self.path)
        return np.ascontiguousarray(taken[:, :-1])

    def lengths(self, name: str) -> np.ndarray:
        """Those of a ragged column's rows, without reading its values."""
        return self.array(f"{name}.lengths").astype(np.int64)

    def ragged(self, name: str) -> Ragged:
        return Ragged.from_lengths(self.array(name), self.lengths(name))

    def _map(self, start: int, size: int, flags: int = MAP_FLAGS) -> memoryview:
        lead = start % mmap.ALLOCATIONGRANULARITY
        with self._open() as file:
            try:
                mapped = mmap.mmap(file.fileno(), lead + size, flags, mmap.PROT_READ, offset=start - lead)
            except ValueError:  # the column reaches past the end of the file
                raise Damaged(self.path) from None
        return memoryview(mapped)[lead:]

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except FileNotFoundError:
            raise Damaged(self.path) from None
