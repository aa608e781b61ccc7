"""Unigram: the pieces whose scores have the highest sum. The sums are made in the reference's order, so ties agree."""

from functools import cached_property

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine.stages import longest_word, require
from shardsmith.encode.engine.trie import NOTHING, ROOT, VALUE, build_trie, child, look_up
from shardsmith.encode.engine.utf8 import bytes_of, read_character, signed, unsigned
from shardsmith.encode.pipeline import FALLBACK_PIECES, Step

UNKNOWN_PENALTY = 10.0  # an unknown character scores this far below the worst piece
REACH = 1024  # no piece is this long, so only this many sums are needed at a time


class Unigram:
    def __init__(self, model: Step) -> None:
        require(model["unk_id"] is not None, "no unknown token")
        require(max(len(piece) for piece, _ in model["vocab"]) < REACH // 4, "very long pieces")
        self._model = model

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        ids = {piece: index for index, (piece, _) in enumerate(self._model["vocab"])}
        scores = np.array([score for _, score in self._model["vocab"]], np.float64)
        fallback = [ids.get(piece, NOTHING) if self._model["byte_fallback"] else NOTHING for piece in FALLBACK_PIECES]
        return build_trie(ids), scores, float(scores.min()) - UNKNOWN_PENALTY, np.array(fallback)

    def __call__(self, words: Ragged) -> Ragged:
        room = longest_word(words) + 1
        scratch = np.empty(REACH), np.empty(room, np.int32), np.empty(room, np.uint16)
        ids, offsets = np.empty(len(words.values), np.int32), np.zeros_like(words.offsets)
        _encode(bytes_of(words), words.offsets, *self._tables, self._model["unk_id"], *scratch, ids, offsets)
        return Ragged(ids[: offsets[-1]], offsets)


@kernel(allocates=False)
def _encode(
    data: np.ndarray,
    offsets: np.ndarray,
    trie: np.ndarray,
    scores: np.ndarray,
    unknown_score: float,
    fallback: np.ndarray,
    unknown: int,
    sums: np.ndarray,
    pieces: np.ndarray,
    lengths: np.ndarray,
    ids: np.ndarray,
    id_offsets: np.ndarray,
) -> None:
    """The best way to spell a word's first `n` bytes ends with `pieces[n]`, which is `lengths[n]` bytes long."""
    count = 0
    for word in range(len(offsets) - 1):
        first, size = offsets[word], offsets[word + 1] - offsets[word]
        for end in range(size + 1):
            lengths[end] = 0
        sums[0], start = 0.0, 0
        while start < size:
            so_far, width = sums[start & REACH - 1], read_character(data, first + start)[1]
            node, is_known = signed(ROOT), False
            for end in range(start + 1, size + 1):
                node = child(trie, node, data[unsigned(first + end - 1)])
                if node == NOTHING:
                    break
                piece = signed(trie[unsigned(node), VALUE])
                if piece != NOTHING:
                    is_known |= end - start == width
                    _offer(sums, pieces, lengths, start, end, piece, so_far + scores[unsigned(piece)])
            if not is_known:
                _offer(sums, pieces, lengths, start, start + width, unknown, so_far + unknown_score)
            start += width

        # The way back gives the ids last first.
        end = size
        while end:
            piece, start = pieces[end], end - lengths[end]
            if piece == unknown:
                while start and pieces[start] == unknown:  # a run of them is one
                    start -= lengths[start]
                piece = look_up(trie, data, first + start, first + end)
            if piece != NOTHING:
                ids[count] = piece
                count += 1
            else:
                count = _spell_unknown(data, first + start, first + end, fallback, unknown, ids, count)
            end = start
        for step in range((count - id_offsets[word]) // 2):
            left, right = id_offsets[word] + step, count - 1 - step
            ids[left], ids[right] = ids[right], ids[left]
        id_offsets[word + 1] = count


@kernel(allocates=False)
def _offer(
    sums: np.ndarray, pieces: np.ndarray, lengths: np.ndarray, start: int, end: int, piece: int, total: float
) -> None:
    if not lengths[unsigned(end)] or total > sums[end & REACH - 1]:
        sums[end & REACH - 1], pieces[unsigned(end)], lengths[unsigned(end)] = total, piece, end - start


@kernel(allocates=False)
def _spell_unknown(
    data: np.ndarray, start: int, stop: int, fallback: np.ndarray, unknown: int, ids: np.ndarray, count: int
) -> int:
    """Append a piece for each byte, last first, or else the unknown token. Return how many ids there are then."""
    for step in range(stop - start):
        ids[count + step] = fallback[data[stop - 1 - step]]
        if ids[count + step] == NOTHING:
            ids[count] = unknown
            return count + 1
    return count + stop - start
