"""The steps that the filters' kernels share: finding lines, stripping them, and noticing repeats."""

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.curate.characters import LINE_BREAK, SPACE, character_at, character_before
from shardsmith.curate.words import extended

NEWLINE, RETURN, DOT = b"\n\r."


@kernel(allocates=False)
def next_line(text: np.ndarray, at: int, traits: np.ndarray) -> tuple[int, int]:
    """Where the line that starts here ends, and where the next starts, as `str.splitlines` has it."""
    while at < len(text):
        if 0x20 <= text[np.uint64(at)] < 0x80:
            at += 1
            continue
        point, after = character_at(text, at)
        if traits[point] & LINE_BREAK:
            return at, after + (point == RETURN and after < len(text) and text[after] == NEWLINE)
        at = after
    return at, at


@kernel(allocates=False)
def stripped(text: np.ndarray, start: int, stop: int, traits: np.ndarray) -> tuple[int, int]:
    """The bounds of `text[start:stop]` without the spaces at its ends."""
    while start < stop:
        point, after = character_at(text, start)
        if not traits[point] & SPACE:
            break
        start = after
    while start < stop:
        point, before = character_before(text, stop)
        if not traits[point] & SPACE:
            break
        stop = before
    return start, stop


@kernel(allocates=False)
def hash_bytes(text: np.ndarray, start: int, stop: int) -> np.uint64:
    total = np.uint64(stop - start)
    for at in range(start, stop, 8):
        eight = np.uint64(0)
        if at + 8 <= len(text):
            for step in range(8):  # the compiler makes one load of this
                eight |= np.uint64(text[np.uint64(at + step)]) << np.uint64(8 * step)
        else:
            for step in range(stop - at):
                eight |= np.uint64(text[np.uint64(at + step)]) << np.uint64(8 * step)
        # The shift pushes out the bytes from `stop` on.
        total = extended(total ^ total >> np.uint64(32), eight << np.uint64(8 * max(at + 8 - stop, 0)))
    return extended(total ^ total >> np.uint64(32), np.uint64(0))


@kernel
def new_set(items: int) -> np.ndarray:
    """An empty set with room for this many hashes. A small one is sparse, since collisions cost most of the time."""
    wanted = items * 8 if items < 4096 else items * 3 // 2
    size = 16
    while size < wanted:
        size *= 2
    return np.zeros(size, np.uint64)


@kernel(allocates=False)
def enter(seen: np.ndarray, item: np.uint64) -> tuple[np.uint64, bool]:
    """Put a hash into a set. Returns its slot, and whether it was there already."""
    item |= np.uint64(1)  # 0 marks a free slot
    last = np.uint64(len(seen) - 1)
    slot = item >> np.uint64(32) & last
    while seen[slot] != 0:
        if seen[slot] == item:
            return slot, True
        slot = slot + np.uint64(1) & last
    seen[slot] = item
    return slot, False


@kernel(allocates=False)
def ends_in_dots(line: np.ndarray) -> bool:
    return len(line) >= 3 and line[-1] == DOT and line[-2] == DOT and line[-3] == DOT
