"""BPE: merge the pair of neighbours with the lowest rank, the leftmost first, until no pair has one."""

import sys
from functools import cached_property

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine.stages import longest_word, require
from shardsmith.encode.engine.trie import NOTHING, build_trie, look_up
from shardsmith.encode.engine.utf8 import bytes_of, read_character, signed, unsigned
from shardsmith.encode.pipeline import FALLBACK_PIECES, Step

# A slot in the hash table of merges is one number: the left id, the right id and the rank, each of this many bits.
BITS = 21
RANK_MASK = (1 << BITS) - 1
FREE = -1
MIXER = np.uint64(0x9E3779B97F4A7C15)
# A pair's priority is its rank and then its position. The rank of a free slot is above every real one.
POSITION_BITS = 32
NO_MERGE = RANK_MASK << POSITION_BITS


class BPE:
    def __init__(self, model: Step) -> None:
        require(not (model["continuing_subword_prefix"] or model["end_of_word_suffix"]), "word prefixes or suffixes")
        require(model["unk_token"] is None or model["unk_token"] in model["vocab"], "a missing unknown token")
        require(max(len(model["merges"]), *model["vocab"].values()) < RANK_MASK, "over two million pieces")
        self._model = model

    @cached_property
    def _alphabet(self) -> tuple[np.ndarray, np.ndarray, int, bool]:
        model, ids = self._model, self._model["vocab"]
        characters = [piece for piece in ids if len(piece) == 1]
        id_of = np.full(sys.maxunicode + 1, NOTHING, np.int32)
        id_of[list(map(ord, characters))] = [ids[character] for character in characters]
        fallback = [ids.get(piece, NOTHING) if model["byte_fallback"] else NOTHING for piece in FALLBACK_PIECES]
        return id_of, np.array(fallback), ids.get(model["unk_token"], NOTHING), model["fuse_unk"]

    @cached_property
    def _merges(self) -> tuple[np.ndarray, np.ndarray]:
        """The hash table, and the id that the merge of each rank makes."""
        ids, merges = self._model["vocab"], self._model["merges"]
        pairs = np.array([ids[left] << BITS | ids[right] for left, right in merges], np.int64)
        table = np.full(4 << len(merges).bit_length(), FREE, np.int64)
        _fill(table, pairs)
        return table, np.array([ids[left + right] for left, right in merges], np.int32)

    @cached_property
    def _whole_words(self) -> np.ndarray:
        """The words that are one id, whether or not merges lead to it."""
        return build_trie(self._model["vocab"] if self._model["ignore_merges"] else {})

    def __call__(self, words: Ragged) -> Ragged:
        room = longest_word(words)
        scratch = np.empty(2 * room + 2, np.int64), np.empty(room + 1, np.int32), np.empty(room + 1, np.int32)
        ids, offsets = np.empty(len(words.values), np.int32), np.zeros_like(words.offsets)
        _encode(
            bytes_of(words), words.offsets, self._whole_words, *self._alphabet, *self._merges, *scratch, ids, offsets
        )
        return Ragged(ids[: offsets[-1]], offsets)


@kernel(allocates=False)
def _slot_of(merges: np.ndarray, pair: int) -> int:
    """The pair's slot in the table, or the free one where it would go."""
    last = len(merges) - 1
    slot = signed(unsigned(pair) * MIXER >> unsigned(40)) & last
    # Either is 0 at the end of the search. One branch on both is easier to predict than a branch on each.
    while min(unsigned(merges[unsigned(slot)] >> BITS ^ pair), unsigned(merges[unsigned(slot)] ^ FREE)):
        slot = (slot + 1) & last
    return slot


@kernel(allocates=False)
def _fill(merges: np.ndarray, pairs: np.ndarray) -> None:
    for rank in range(len(pairs)):
        merges[_slot_of(merges, pairs[rank])] = pairs[rank] << BITS | rank


@kernel(allocates=False)
def _encode(
    data: np.ndarray,
    offsets: np.ndarray,
    whole_words: np.ndarray,
    id_of: np.ndarray,
    fallback: np.ndarray,
    unknown: int,
    fuse_unknown: bool,
    merges: np.ndarray,
    merged: np.ndarray,
    tree: np.ndarray,
    following: np.ndarray,
    preceding: np.ndarray,
    ids: np.ndarray,
    id_offsets: np.ndarray,
) -> None:
    for word in range(len(offsets) - 1):
        start, stop, first = offsets[word], offsets[word + 1], id_offsets[word]
        whole = look_up(whole_words, data, start, stop) if start < stop else NOTHING
        if whole != NOTHING:
            ids[first] = whole
            id_offsets[word + 1] = first + 1
        else:
            last = _spell(data, start, stop, id_of, fallback, unknown, fuse_unknown, ids, first)
            id_offsets[word + 1] = first + _merge(ids[first:last], merges, merged, tree, following, preceding)


@kernel(allocates=False)
def _spell(
    data: np.ndarray,
    position: int,
    stop: int,
    id_of: np.ndarray,
    fallback: np.ndarray,
    unknown: int,
    fuse_unknown: bool,
    ids: np.ndarray,
    count: int,
) -> int:
    """Append the ids of a word's characters, and return how many ids there are then.

    As in the reference, an unknown token waits for the next known character, so fallback bytes can overtake it.
    """
    unknown_waits = False
    while position < stop:
        code, width = read_character(data, position)
        piece = id_of[unsigned(code)]
        has_bytes = piece == NOTHING
        for step in range(width if has_bytes else 0):
            has_bytes &= fallback[data[position + step]] != NOTHING
        if has_bytes:
            for step in range(width):
                ids[count + step] = fallback[data[position + step]]
            count += width
        else:
            if unknown_waits and (piece != NOTHING or not fuse_unknown):
                ids[count] = unknown
                count += 1
            unknown_waits = piece == NOTHING and unknown != NOTHING
            if piece != NOTHING:
                ids[unsigned(count)] = piece
                count += 1
        position += width
    if unknown_waits:
        ids[count] = unknown
        count += 1
    return count


@kernel(allocates=False)
def _merge(
    ids: np.ndarray,
    merges: np.ndarray,
    merged: np.ndarray,
    tree: np.ndarray,
    following: np.ndarray,
    preceding: np.ndarray,
) -> int:
    """Merge in place, and return how many ids are left.

    `tree[size + i]` is the rank and position of the pair that starts at `i`, and every node above is the least of its
    two children. So the next merge is always at `tree[1]`, and a long word takes n log n steps.
    """
    size = len(ids)
    if size < 2:
        return size
    for position in range(size):
        following[position], preceding[position + 1] = position + 1, position
        tree[size + position] = _priority(ids, merges, position, position + 1)
    for node in range(size - 1, 0, -1):
        tree[unsigned(node)] = min(tree[unsigned(2 * node)], tree[unsigned(2 * node + 1)])
    while tree[1] < NO_MERGE:
        left = tree[1] & (1 << POSITION_BITS) - 1
        right = signed(following[left])
        after = signed(following[unsigned(right)])
        ids[left] = merged[unsigned(tree[1] >> POSITION_BITS)]
        following[left], preceding[unsigned(after)] = after, left
        _update(tree, size + right, signed(NO_MERGE))
        _update(tree, size + left, _priority(ids, merges, left, after))
        if left:
            before = signed(preceding[left])
            _update(tree, size + before, _priority(ids, merges, before, left))
    count = position = 0
    while position < size:
        ids[count] = ids[position]
        count, position = count + 1, following[position]
    return count


@kernel(allocates=False)
def _priority(ids: np.ndarray, merges: np.ndarray, left: int, right: int) -> int:
    if right == len(ids):
        return NO_MERGE
    slot = _slot_of(merges, ids[unsigned(left)] << BITS | ids[unsigned(right)])
    return (merges[unsigned(slot)] & RANK_MASK) << POSITION_BITS | left


@kernel(allocates=False)
def _update(tree: np.ndarray, node: int, priority: int) -> None:
    tree[unsigned(node)] = priority
    while node > 1:
        priority = min(priority, tree[unsigned(node ^ 1)])
        node >>= 1
        tree[unsigned(node)] = priority
