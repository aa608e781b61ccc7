"""Texts as a `Ragged` of UTF-8 bytes, so that cutting them up is only a change of offsets."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shardsmith.core.ragged import Ragged


def from_bytes(texts: Sequence[bytes]) -> Ragged:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return Ragged.from_lengths(np.frombuffer(b"".join(texts), np.uint8), lengths)


def from_strings(strings: list[str]) -> Ragged:
    return from_bytes([string.encode() for string in strings])


def from_arrow(array: pa.Array) -> Ragged:
    if array.null_count:
        raise ValueError("a text is null")
    if array.type != pa.large_string():
        array = array.cast(pa.large_string())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
    return Ragged(np.frombuffer(data or b"", np.uint8), bounds).slice(0, len(array))


def to_arrow(texts: Ragged) -> pa.LargeStringArray:
    buffers = [None, pa.py_buffer(texts.offsets), pa.py_buffer(texts.values)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def to_strings(texts: Ragged) -> list[str]:
    return to_arrow(texts).to_pylist()


def to_bytes(array: pa.LargeStringArray) -> list[bytes]:
    return array.view(pa.large_binary()).to_pylist()


def batches(texts: Ragged, size: int) -> Iterator[Ragged]:
    """Runs of whole texts, of about `size` bytes. There is always at least one."""
    stops = np.searchsorted(texts.offsets, range(size, len(texts.values), size)).tolist()
    for start, stop in pairwise([0, *sorted({*stops, len(texts)})]):
        yield texts.slice(start, stop)


def cut(texts: Ragged, positions: np.ndarray) -> Ragged:
    """The parts of the texts, when they are cut before each of these sorted positions."""
    return Ragged(texts.values, np.insert(positions, np.searchsorted(positions, texts.offsets), texts.offsets))


def rejoin(texts: Ragged, parts: Ragged, ids: Ragged) -> Ragged:
    """The ids of the texts, from those of their parts."""
    return Ragged(ids.values, ids.offsets[np.searchsorted(parts.offsets, texts.offsets)])


def distinct(texts: Ragged) -> tuple[Ragged, np.ndarray]:
    """The distinct texts, and which of them each text is."""
    table = to_arrow(texts).dictionary_encode()
    return from_arrow(table.dictionary), np.from_dlpack(table.indices)
