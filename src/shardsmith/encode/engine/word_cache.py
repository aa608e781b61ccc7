"""Words repeat, so each is encoded once and looked up from then on.

The time goes in waiting for memory. So a short word and its ids share one slot of 32 bytes, which is asked for some
hundred words before it is needed.
"""

import numpy as np

from shardsmith.core.compiled import kernel, prefetch
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine.stages import Encode
from shardsmith.encode.engine.utf8 import copy, signed, unsigned

# A full cache starts afresh, and the common words are soon back in it. With 2^20 slots it takes about 80 MB at most.
FULL = 5 / 8  # of the slots
BYTES_PER_SLOT = 16  # of words and ids together
WORDS_AT_ONCE = 1 << 19
WORDS_AHEAD = 256

# A slot is four numbers. The first two are the key: a short word's bytes and length, or a long word's hash and length.
# The other two are the value: up to 15 bytes of ids and then their count, or an entry's number and then IN_ENTRY.
SHORT = 15
LAST_BYTE = np.uint64(56)
SHORT_WORD = np.uint64(0x10)  # so that even the empty word's key differs from a free slot
IN_ENTRY = LONG_WORD = np.uint64(0xFF << 56)
FIRST_BYTES = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(SHORT + 1)], np.uint64)
LATER_BYTES = np.array([(1 << 8 * max(length - 8, 0)) - 1 for length in range(SHORT + 1)], np.uint64)
MIXER = np.uint64(0x9E3779B97F4A7C15)
PADDING = 16  # bytes are read and written 16 at a time, even at the end of an array


class WordCache:
    """A stage that passes on only the words that it has not seen. It is for one thread.

    Every word also has an entry, numbered in order of arrival, with its bytes and all its ids.
    """

    def __init__(self, value_type: np.dtype, slot_bits: int) -> None:
        self._type = value_type
        # One more slot, so that the table can start where a line of the processor's cache does.
        memory = np.zeros(4 * ((1 << slot_bits) + 1), np.uint64)
        self._slots = memory[-memory.ctypes.data % 32 // 8 :][: 4 << slot_bits]
        most = int(FULL * (1 << slot_bits))
        self._count = 0  # of entries
        self._most_ids = 0  # that any one entry has
        self._slot_of = np.empty(most, np.uint32)
        self._words, self._word_offsets = np.empty(PADDING, np.uint8), np.zeros(most + 1, np.int64)
        self._ids, self._id_offsets = np.empty(PADDING, value_type), np.zeros(most + 1, np.int64)

    def __call__(self, then: Encode, words: Ragged) -> Ragged:
        data = np.empty(len(words.values) + PADDING, np.uint8)
        data[:-PADDING] = words.values
        parts, offsets, done = [], np.empty_like(words.offsets), 0
        offsets[0] = 0
        while done < len(words):
            values = self._find_values(then, data, words.offsets[done : done + WORDS_AT_ONCE + 1])
            # Each word has room for its slot's value, and there is some more for those whose ids lie in their entries.
            ids = np.empty(values.nbytes // self._type.itemsize + self._most_ids + len(data), self._type)
            gathered = _gather(values, self._ids, self._id_offsets, ids, _windows(ids), offsets[done:])
            parts.append(ids[: offsets[done + gathered] - offsets[done]])
            done += gathered
        return Ragged(parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, self._type), *parts]), offsets)

    def _find_values(self, then: Encode, data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The slots' values, for as many words as the cache has room for. `_gather` reads ahead into a spare one."""
        held = self._word_offsets[self._count] + self._id_offsets[self._count] * self._type.itemsize
        if self._count == len(self._slot_of) or held > BYTES_PER_SLOT * len(self._slots) // 4:
            self._slots.fill(0)
            self._count = self._most_ids = 0
            self._words, self._ids = np.empty(PADDING, np.uint8), np.empty(PADDING, self._type)
        old, first_id = self._count, self._id_offsets[self._count]
        self._words = _with_room(self._words, self._word_offsets[old], bounds[-1] - bounds[0])
        values, ahead = np.empty(2 * len(bounds), np.uint64), np.empty(4 * WORDS_AHEAD, np.uint64)
        entries = self._slot_of, self._words, self._word_offsets
        done, new = _look_up(data, _windows(data), bounds, self._slots, *entries, old, values, ahead)
        if new > old:
            ids = then(Ragged(self._words, self._word_offsets).slice(old, new))
            self._ids = _with_room(self._ids, first_id, len(ids.values))
            self._ids[first_id : first_id + len(ids.values)] = ids.values
            self._id_offsets[old : new + 1] = first_id + ids.offsets
            windows = _windows(self._ids)
            _move_into_slots(self._slots, self._slot_of[old:new], windows, self._id_offsets[old:], self._type.itemsize)
            self._count, self._most_ids = new, ids.lengths.max(initial=self._most_ids)
        return values[: 2 * done + 2]


def _with_room(array: np.ndarray, filled: int, more: int) -> np.ndarray:
    if filled + more + PADDING <= len(array):
        return array
    grown = np.empty(2 * filled + more + PADDING, array.dtype)
    grown[:filled] = array[:filled]
    return grown


def _windows(array: np.ndarray) -> np.ndarray:
    """A view in which item `i` is the eight bytes that start at `array[i]`, as one number."""
    return np.ndarray((array.nbytes - 8) // array.itemsize + 1, np.uint64, array, strides=array.strides)


@kernel(allocates=False)
def _look_up(
    data: np.ndarray,
    windows: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    slot_of: np.ndarray,
    words: np.ndarray,
    word_offsets: np.ndarray,
    count: int,
    values: np.ndarray,
    ahead: np.ndarray,
) -> tuple[int, int]:
    """Copy out each word's value, adding entries until there is no room. Return the numbers of words and of entries."""
    last_slot = unsigned(len(slots) - 4)
    for base in range(0, len(bounds) - 1, WORDS_AHEAD):
        size = min(WORDS_AHEAD, len(bounds) - 1 - base)
        _make_keys(windows, bounds[base : base + size + 1], slots, ahead)
        for index in range(size):
            word = base + index
            first, second, slot = ahead[4 * index], ahead[4 * index + 1], ahead[4 * index + 2]
            if slots[slot] != first or slots[slot + unsigned(1)] != second or second >= LONG_WORD:
                start, stop = bounds[word], bounds[word + 1]
                while slots[slot + unsigned(1)]:
                    if slots[slot] == first and slots[slot + unsigned(1)] == second:
                        if second < LONG_WORD:
                            break
                        if _is_copy(data, start, stop, words, word_offsets[slots[slot + unsigned(2)]]):
                            break
                    slot = slot + unsigned(4) & last_slot
                else:
                    if count == len(slot_of):
                        return word, count
                    slots[slot], slots[slot + unsigned(1)] = first, second
                    slots[slot + unsigned(2)], slots[slot + unsigned(3)] = count, IN_ENTRY
                    slot_of[count] = slot
                    word_offsets[count + 1] = copy(data, start, stop, words, word_offsets[count])
                    count += 1
            low, high = slots[slot + unsigned(2)], slots[slot + unsigned(3)]
            values[unsigned(2 * word)], values[unsigned(2 * word + 1)] = low, high
    return len(bounds) - 1, count


@kernel(allocates=False)
def _make_keys(windows: np.ndarray, bounds: np.ndarray, slots: np.ndarray, ahead: np.ndarray) -> None:
    """Give each word four places in `ahead`: its key, and the slot where the search for it starts."""
    start, last_slot = bounds[0], unsigned(len(slots) - 4)
    for index in range(len(bounds) - 1):
        stop = bounds[index + 1]
        length = unsigned(stop - start)
        if length <= SHORT:
            first = windows[unsigned(start)] & FIRST_BYTES[length]
            second = windows[unsigned(start + 8)] & LATER_BYTES[length] | (length | SHORT_WORD) << LAST_BYTE
        else:
            first, second = windows[unsigned(stop - 8)], length | LONG_WORD
            while start < stop - 8:
                first = (first ^ first >> unsigned(32)) * MIXER + windows[unsigned(start)]
                start += 8
        mixed = first * MIXER + second
        slot = (mixed ^ mixed >> unsigned(32)) * MIXER >> unsigned(36) & last_slot
        prefetch(slots, slot)
        ahead[4 * index], ahead[4 * index + 1], ahead[4 * index + 2] = first, second, slot
        start = stop


@kernel(allocates=False)
def _is_copy(data: np.ndarray, start: int, stop: int, words: np.ndarray, stored: int) -> bool:
    while start < stop and data[unsigned(start)] == words[unsigned(stored)]:
        start, stored = start + 1, stored + 1
    return start == stop


@kernel(allocates=False)
def _move_into_slots(slots: np.ndarray, slot_of: np.ndarray, ids: np.ndarray, offsets: np.ndarray, width: int) -> None:
    """`ids` are windows. A long word keeps its entry's number, by which its bytes are found."""
    for entry in range(len(slot_of)):
        slot, start, count = slot_of[entry], offsets[entry], offsets[entry + 1] - offsets[entry]
        if count * width <= SHORT and slots[slot + 1] < LONG_WORD:
            slots[slot + 2] = ids[start]
            slots[slot + 3] = ids[start + 8 // width] & LATER_BYTES[SHORT] | unsigned(count) << LAST_BYTE


@kernel(allocates=False)
def _gather(
    values: np.ndarray,
    stored: np.ndarray,
    id_offsets: np.ndarray,
    ids: np.ndarray,
    windows: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill in `ids`, and `offsets` from its second value on. Return how many words there was room for.

    What is written past the end of a word's ids, the next word overwrites.
    """
    words, filled, before, per_window = len(values) // 2 - 1, signed(0), offsets[0], 8 // ids.itemsize
    next_low, next_high = values[0], values[1]
    for word in range(words):
        # Some processors hold a read until the places of all earlier writes are known, so each is made a turn early.
        low, high = next_low, next_high
        next_low, next_high = values[2 * word + 2], values[2 * word + 3]
        if high == IN_ENTRY:
            start, stop = id_offsets[low], id_offsets[low + unsigned(1)]
            if filled + stop - start + 2 * per_window * (words - word) > len(ids):
                return word
            filled = copy(stored, start, stop, ids, filled)
        else:
            windows[unsigned(filled)], windows[unsigned(filled + per_window)] = low, high
            filled += signed(high >> LAST_BYTE)
        offsets[word + 1] = before + filled
    return words
