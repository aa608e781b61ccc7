"""Reading and editing texts as UTF-8 bytes."""

import sys
from typing import Any

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged

# Numba checks whether a signed index counts from the end, which slows a tight loop. It does not check these.
unsigned: Any = np.uint64
# A constant or a narrow number, passed as it is, would have a helper compiled once more for its type.
signed: Any = np.int64

# Two values of a table by code point. Asking the reference about every character would take seconds, so a kernel
# marks the unseen ones that it meets, and runs again once they are filled in.
UNSEEN, MET = 0xFFFF, 0xFFFE


def character_table() -> np.ndarray:
    """Kernels take it that ASCII is filled in, so it starts as met."""
    table = np.full(sys.maxunicode + 1, UNSEEN, np.uint16)
    table[:128] = MET
    return table


def met_characters(table: np.ndarray) -> list[str]:
    return list(map(chr, np.flatnonzero(table == MET).tolist()))


def bytes_of(texts: Ragged) -> np.ndarray:
    """Always read-only, or each kernel would be compiled for both kinds of array."""
    data = texts.values.view()
    data.flags.writeable = False
    return data


@kernel(allocates=False)
def read_character(data: np.ndarray, position: int) -> tuple[int, int]:
    """The code point that starts here, and its length in bytes."""
    first = signed(data[unsigned(position)])
    if first < 0x80:
        return first, 1
    second = data[unsigned(position + 1)] & 0x3F
    if first < 0xE0:
        return (first & 0x1F) << 6 | second, 2
    third = data[unsigned(position + 2)] & 0x3F
    if first < 0xF0:
        return (first & 0x0F) << 12 | second << 6 | third, 3
    return (first & 0x07) << 18 | second << 12 | third << 6 | data[unsigned(position + 3)] & 0x3F, 4


@kernel(allocates=False)
def copy(source: np.ndarray, start: int, stop: int, target: np.ndarray, filled: int) -> int:
    """Append `source[start:stop]` to `target[:filled]`, and return how much is filled then."""
    for step in range(stop - start):
        target[unsigned(filled + step)] = source[unsigned(start + step)]
    return filled + stop - start


def cut_where(texts: Ragged, is_cut: np.ndarray) -> tuple[Ragged, np.ndarray]:
    """The parts, and for each text its first part. `is_cut` has a flag for each byte and one for the end.

    A kernel that sets flags is twice as fast as one that lists the cuts, where each write waits for the one before.
    """
    is_cut[texts.offsets] = True
    cuts = np.flatnonzero(is_cut)
    return Ragged(texts.values, cuts), np.searchsorted(cuts, texts.offsets)


def extract(texts: Ragged, starts: np.ndarray, stops: np.ndarray) -> Ragged:
    """A text for each span of bytes."""
    lengths = stops - starts
    result = Ragged.from_lengths(np.empty(lengths.sum(), np.uint8), lengths)
    _extract(bytes_of(texts), starts, stops, result.values)
    return result


@kernel(allocates=False)
def _extract(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, result: np.ndarray) -> None:
    filled = signed(0)
    for span in range(len(starts)):
        filled = copy(data, starts[span], stops[span], result, filled)


def splice(texts: Ragged, starts: np.ndarray, stops: np.ndarray, replacements: Ragged) -> Ragged:
    """Replace each span of bytes. The spans are in order, and an empty one belongs to the text that follows it."""
    if not len(starts):
        return texts
    size = len(texts.values) + len(replacements.values) - (stops - starts).sum()
    result = Ragged(np.empty(size, np.uint8), np.zeros_like(texts.offsets))
    new = bytes_of(replacements), replacements.offsets
    _splice(bytes_of(texts), texts.offsets, starts, stops, *new, result.values, result.offsets)
    return result


@kernel(allocates=False)
def _splice(
    data: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    new: np.ndarray,
    new_offsets: np.ndarray,
    result: np.ndarray,
    result_offsets: np.ndarray,
) -> None:
    span = filled = signed(0)
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        while span < len(starts) and starts[span] < stop:
            filled = copy(data, position, starts[span], result, filled)
            filled = copy(new, new_offsets[span], new_offsets[span + 1], result, filled)
            position = stops[span]
            span += 1
        filled = copy(data, position, stop, result, filled)
        result_offsets[row + 1] = filled


def repeated(text: str, count: int) -> Ragged:
    encoded = text.encode()
    return Ragged(np.frombuffer(encoded * count, np.uint8), np.arange(count + 1) * len(encoded))


def prepend(prefix: str, texts: Ragged, where: np.ndarray | bool = True) -> Ragged:
    """An empty text stays empty."""
    starts = texts.offsets[:-1][where & (texts.lengths > 0)]
    return splice(texts, starts, starts, repeated(prefix, len(starts)))


def start_with(prefix: str, texts: Ragged) -> np.ndarray:
    encoded = prefix.encode()
    found = texts.lengths >= len(encoded)
    for step, byte in enumerate(encoded if found.any() else b""):
        found &= texts.values.take(texts.offsets[:-1] + step, mode="clip") == byte
    return found


class Substitution:
    """Replaces some bytes, wherever they stand, each by a string."""

    def __init__(self, replacements: dict[int, str]) -> None:
        rows = [replacements[byte].encode() if byte in replacements else bytes([byte]) for byte in range(256)]
        self._lengths = np.array(list(map(len, rows)))
        self._width = max(4, self._lengths.max())
        self._table = np.array(rows, f"S{self._width}").view(np.uint8).reshape(256, -1)

    def __call__(self, texts: Ragged) -> Ragged:
        values, offsets = np.empty((len(texts.values) + 1) * self._width, np.uint8), np.zeros_like(texts.offsets)
        _substitute(bytes_of(texts), texts.offsets, self._table, self._lengths, values, offsets)
        return Ragged(values[: offsets[-1]], offsets)


@kernel(allocates=False)
def _substitute(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    lengths: np.ndarray,
    result: np.ndarray,
    result_offsets: np.ndarray,
) -> None:
    filled = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            byte = data[unsigned(position)]
            # Writing four bytes, needed or not, spares the processor a branch that it cannot predict.
            for step in range(4):
                result[unsigned(filled + step)] = table[byte, step]
            for step in range(4, lengths[byte]):
                result[unsigned(filled + step)] = table[byte, step]
            filled += lengths[byte]
        result_offsets[row + 1] = filled
