"""Columns of text as Arrow `large_string` arrays, built from buffers because `pa.array` would import pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.ragged import Ragged


def from_ragged(cells: Ragged) -> pa.Array:
    """Nothing checks here that the bytes are UTF-8: see `is_utf8`."""
    return pa.Array.from_buffers(
        pa.large_string(), len(cells), [None, pa.py_buffer(cells.offsets), pa.py_buffer(cells.values)]
    )


def from_bytes(cells: Sequence[bytes]) -> pa.Array:
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    return from_ragged(Ragged.from_lengths(np.frombuffer(b"".join(cells), np.uint8), lengths))


def to_ragged(texts: pa.Array) -> Ragged:
    """A view of the bytes of an array that has no nulls."""
    _, offsets, values = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    return Ragged(np.frombuffer(values or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0])


def to_bytes(texts: pa.Array) -> list[bytes]:
    return texts.view(pa.large_binary()).to_pylist()


def take(texts: pa.Array, rows: np.ndarray) -> pa.Array:
    return texts.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


def cut(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Ragged:
    """Copy out the stretches `data[start:stop]`, which are in order and do not overlap."""
    if not len(starts):
        return Ragged.from_lengths(data[:0], [])
    edges = np.stack([starts, stops], axis=1).ravel()
    return to_ragged(take(from_ragged(Ragged(data, edges)), np.arange(0, len(edges), 2)))


def all_utf8(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def is_utf8(data: bytes | np.ndarray) -> bool:
    """As `bytes.decode` would tell, with no copy and no hold on the interpreter's lock."""
    return all_utf8(from_ragged(Ragged(np.frombuffer(data, np.uint8), np.array([0, len(data)]))))


def hash_each(texts: pa.Array) -> np.ndarray:
    """The XXH3-128 digest of each text, as a row of two uint64."""
    digests = b"".join(map(xxhash.xxh3_128_digest, to_bytes(texts)))
    return np.frombuffer(digests, "<u8").reshape(-1, 2)
