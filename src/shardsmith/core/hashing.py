"""The XXH3-128 digest of each text, which decides its partition and where chunks end.

Calling `xxhash` once for each text takes longer than reading a short one. So a process that has met millions of
them goes over to a compiled loop, which follows XXH3's specification for up to 128 bytes and a seed of 0.
"""

import io
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_arrow, to_bytes

LONGEST_SHORT_TEXT = 128
WORTH_A_VIEW = 2000  # bytes: a shorter text is copied sooner than a view of it is made
# Calling `xxhash` for this many texts takes as long as loading the loop.
TEXTS_BEFORE_LOADING = 4_000_000

U64 = np.uint64
SECRET = np.frombuffer(
    bytes.fromhex(
        "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671f"
        "cb79e64eccc0e578825ad07dccff7221b8084674f743248ee03590e6813a264c"
        "3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
        "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364"
    ),
    "<u8",
)
PRIME_1, PRIME_2, PRIME_3 = U64(0x9E3779B185EBCA87), U64(0xC2B2AE3D27D4EB4F), U64(0x165667B19E3779F9)
PRIME_4, SMALL_PRIME_2 = U64(0x85EBCA77C2B2AE63), U64(0x85EBCA77)
MIXER_1, MIXER_2 = U64(0x165667919E3779F9), U64(0x9FB21C651E98DF25)
HALF, LOW_HALF = U64(32), U64(0xFFFFFFFF)

_short_texts_met = 0


def hash_each(texts: Ragged) -> np.ndarray:
    """The digest of each text, as a row of two uint64."""
    global _short_texts_met
    lengths = texts.lengths
    others = np.flatnonzero((lengths == 0) | (lengths > LONGEST_SHORT_TEXT))
    _short_texts_met += len(texts) - len(others)
    if _short_texts_met < TEXTS_BEFORE_LOADING or len(others) > len(texts) / 2:
        return _with_library(texts)
    values = texts.values.view()
    values.flags.writeable = False  # or else the loop is compiled for both kinds of array
    digests = np.empty((len(texts), 2), np.uint64)
    _hash_short_texts(values, lengths, digests)
    digests.byteswap(inplace=True)  # a digest spells its numbers from the high byte down
    if len(others):
        digests[others] = _with_library(texts.take(others))
    return digests


def _with_library(texts: Ragged) -> np.ndarray:
    each: list[Any]
    if len(texts.values) > WORTH_A_VIEW * len(texts):
        each = [texts.values[start:stop] for start, stop in pairwise(texts.offsets.tolist())]
    else:
        each = to_bytes(to_arrow(texts))
    digests = io.BytesIO()
    digests.writelines(map(xxhash.xxh3_128_digest, each))  # `join` would take 80 bytes of scratch for each
    return np.frombuffer(digests.getvalue(), "<u8").reshape(-1, 2)


@kernel
def _hash_short_texts(values: np.ndarray, lengths: np.ndarray, digests: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        length = lengths[row]
        if length == 0 or length > LONGEST_SHORT_TEXT:
            low, high = U64(0), U64(0)
        elif length > 16:
            low, high = _from_17_bytes(values, start, length)
        elif length > 8:
            low, high = _from_9_bytes(values, start, length)
        elif length > 3:
            low, high = _from_4_bytes(values, start, length)
        else:
            low, high = _from_1_byte(values, start, length)
        digests[row, 0], digests[row, 1] = high, low
        start += length


@kernel
def _from_1_byte(values: np.ndarray, start: int, length: int) -> tuple[Any, Any]:
    first, middle, last = U64(values[start]), U64(values[start + length // 2]), U64(values[start + length - 1])
    word = middle << U64(24) | first << U64(16) | U64(length) << U64(8) | last
    swapped = _swapped(word) >> HALF
    turned = (swapped << U64(13) | swapped >> U64(19)) & LOW_HALF
    low = word ^ ((SECRET[0] ^ SECRET[0] >> HALF) & LOW_HALF)
    high = turned ^ ((SECRET[1] ^ SECRET[1] >> HALF) & LOW_HALF)
    return _xxh64_avalanche(low), _xxh64_avalanche(high)


@kernel
def _from_4_bytes(values: np.ndarray, start: int, length: int) -> tuple[Any, Any]:
    word = _half_word(values, start) | _half_word(values, start + length - 4) << HALF
    low, high = _product(word ^ SECRET[2] ^ SECRET[3], PRIME_1 + U64(4 * length))
    high += low << U64(1)
    low ^= high >> U64(3)
    low = (low ^ low >> U64(35)) * MIXER_2
    return low ^ low >> U64(28), _avalanche(high)


@kernel
def _from_9_bytes(values: np.ndarray, start: int, length: int) -> tuple[Any, Any]:
    first, last = _word(values, start), _word(values, start + length - 8)
    low, high = _product(first ^ last ^ SECRET[4] ^ SECRET[5], PRIME_1)
    low += U64(length - 1) << U64(54)
    last ^= SECRET[6] ^ SECRET[7]
    high += last + (last & LOW_HALF) * (SMALL_PRIME_2 - U64(1))
    low, carried = _product(low ^ _swapped(high), PRIME_2)
    return _avalanche(low), _avalanche(carried + high * PRIME_2)


@kernel
def _from_17_bytes(values: np.ndarray, start: int, length: int) -> tuple[Any, Any]:
    low, high = U64(length) * PRIME_1, U64(0)
    for step in range((length - 1) // 32, -1, -1):  # 16 bytes from each end, starting in the middle
        front, back = start + 16 * step, start + length - 16 * (step + 1)
        front_1, front_2 = _word(values, front), _word(values, front + 8)
        back_1, back_2 = _word(values, back), _word(values, back + 8)
        low += _folded_product(front_1 ^ SECRET[4 * step], front_2 ^ SECRET[4 * step + 1])
        low ^= back_1 + back_2
        high += _folded_product(back_1 ^ SECRET[4 * step + 2], back_2 ^ SECRET[4 * step + 3])
        high ^= front_1 + front_2
    return _avalanche(low + high), U64(0) - _avalanche(low * PRIME_1 + high * PRIME_4 + U64(length) * PRIME_2)


@kernel
def _half_word(values: np.ndarray, start: int) -> Any:
    word = U64(0)
    for byte in range(4):  # with an unsigned index, this compiles to one load
        word |= U64(values[U64(start + byte)]) << U64(8 * byte)
    return word


@kernel
def _word(values: np.ndarray, start: int) -> Any:
    return _half_word(values, start) | _half_word(values, start + 4) << HALF


@kernel
def _swapped(word: Any) -> Any:
    """With its bytes in reverse order."""
    swapped = U64(0)
    for byte in range(8):
        swapped = swapped << U64(8) | (word >> U64(8 * byte)) & U64(0xFF)
    return swapped


@kernel
def _product(a: Any, b: Any) -> tuple[Any, Any]:
    """The low and the high word of all 128 bits."""
    a_low, a_high, b_low, b_high = a & LOW_HALF, a >> HALF, b & LOW_HALF, b >> HALF
    middle = (a_low * b_low >> HALF) + (a_high * b_low & LOW_HALF) + a_low * b_high
    return a * b, (a_high * b_low >> HALF) + (middle >> HALF) + a_high * b_high


@kernel
def _folded_product(a: Any, b: Any) -> Any:
    low, high = _product(a, b)
    return low ^ high


@kernel
def _avalanche(word: Any) -> Any:
    word = (word ^ word >> U64(37)) * MIXER_1
    return word ^ word >> HALF


@kernel
def _xxh64_avalanche(word: Any) -> Any:
    word = (word ^ word >> U64(33)) * PRIME_2
    word = (word ^ word >> U64(29)) * PRIME_3
    return word ^ word >> HALF
