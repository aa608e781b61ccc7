"""A trie over bytes, as one array in which a step down is an addition and a comparison (a "double array")."""

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.texts import from_bytes
from shardsmith.encode.engine.utf8 import signed, unsigned

# The columns. A node's child for a byte is row `BASE + byte`, if that row names the node as its PARENT.
BASE, PARENT, VALUE = range(3)
ROOT = 1
NOTHING = -1  # no such child, or no key that ends at this node
LOOK_BACK = 512  # how far before the last row in use a node with several children looks for room


def build_trie(values: dict[str, int]) -> np.ndarray:
    names = sorted(values)  # code points sort as their UTF-8 does
    keys, numbers = from_bytes([name.encode() for name in names]), np.array([values[name] for name in names], np.int64)
    rows = len(keys.values) + 1024
    while True:
        trie = np.zeros((rows, 3), np.int32)
        trie[:, VALUE] = NOTHING
        if used := _fill(trie, keys.values, keys.offsets, numbers, np.empty((len(keys) + 1, 4), np.int64)):
            return trie[:used].copy()
        rows *= 2


@kernel(allocates=False)
def child(trie: np.ndarray, node: int, byte: int) -> int:
    row = trie[unsigned(node), BASE] + signed(byte)
    return row if trie[unsigned(row), PARENT] == node else NOTHING


@kernel(allocates=False)
def descend(trie: np.ndarray, data: np.ndarray, start: int, stop: int) -> int:
    """The node that `data[start:stop]` leads to, or NOTHING."""
    node = signed(ROOT)
    while start < stop and node != NOTHING:
        node = child(trie, node, data[unsigned(start)])
        start += 1
    return node


@kernel(allocates=False)
def look_up(trie: np.ndarray, data: np.ndarray, start: int, stop: int) -> int:
    node = descend(trie, data, start, stop)
    return NOTHING if node == NOTHING else trie[node, VALUE]


@kernel(allocates=False)
def longest_key(trie: np.ndarray, node: int, data: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """The value of the longest key below the node that `data[start:stop]` begins with, and where it ends."""
    value, end = NOTHING, start
    for position in range(start, stop):
        node = child(trie, node, data[unsigned(position)])
        if node == NOTHING:
            break
        if trie[unsigned(node), VALUE] != NOTHING:
            value, end = trie[unsigned(node), VALUE], position + 1
    return value, end


@kernel
def _fill(trie: np.ndarray, keys: np.ndarray, offsets: np.ndarray, values: np.ndarray, waiting: np.ndarray) -> int:
    """Return how many rows a lookup can reach, or 0 if there are too few.

    `waiting` is a stack of nodes that have no children yet, each with its depth and its range of the sorted keys.
    """
    labels, firsts = np.empty(256, np.int64), np.empty(257, np.int64)
    first_free = end = 256
    waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = ROOT, 0, 0, len(values)
    height = 1
    while height:
        height -= 1
        node, depth, low, high = waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3]
        count = 0
        for key in range(low, high):
            if offsets[key] + depth == offsets[key + 1]:
                trie[node, VALUE] = values[key]
            elif not count or labels[count - 1] != keys[offsets[key] + depth]:
                labels[count], firsts[count] = keys[offsets[key] + depth], key
                count += 1
        if not count:
            continue
        if end + 512 > len(trie):
            return 0
        firsts[count] = high
        while trie[first_free, PARENT]:
            first_free += 1
        base = (first_free if count == 1 or first_free > end - LOOK_BACK else end - LOOK_BACK) - labels[0]
        fitted = 0
        while fitted < count:
            base, fitted = (base + 1, 0) if trie[base + labels[fitted], PARENT] else (base, fitted + 1)
        trie[node, BASE] = base
        for index in range(count):
            row = base + labels[index]
            trie[row, PARENT] = node
            end = row + 1 if row >= end else end
            waiting[height, 0], waiting[height, 1] = row, depth + 1
            waiting[height, 2], waiting[height, 3] = firsts[index], firsts[index + 1]
            height += 1
    return end + 256
