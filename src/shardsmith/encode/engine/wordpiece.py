"""WordPiece: the longest piece that fits, again and again."""

from functools import cached_property

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings
from shardsmith.encode.engine.stages import require
from shardsmith.encode.engine.trie import NOTHING, ROOT, build_trie, descend, longest_key
from shardsmith.encode.engine.utf8 import bytes_of, signed, unsigned
from shardsmith.encode.pipeline import Step


class WordPiece:
    def __init__(self, model: Step) -> None:
        require(model["unk_token"] in model["vocab"], "an unknown token that is not in its vocabulary")
        self._model = model

    @cached_property
    def _trie(self) -> np.ndarray:
        return build_trie(self._model["vocab"])

    def __call__(self, words: Ragged) -> Ragged:
        model = self._model
        prefix = bytes_of(from_strings([model["continuing_subword_prefix"]]))
        settings = prefix, model["vocab"][model["unk_token"]], model["max_input_chars_per_word"]
        ids, offsets = np.empty(len(words.values), np.int32), np.zeros_like(words.offsets)
        _encode(bytes_of(words), words.offsets, self._trie, *settings, ids, offsets)
        return Ragged(ids[: offsets[-1]], offsets)


@kernel(allocates=False)
def _encode(
    data: np.ndarray,
    offsets: np.ndarray,
    trie: np.ndarray,
    prefix: np.ndarray,
    unknown: int,
    most_characters: int,
    ids: np.ndarray,
    id_offsets: np.ndarray,
) -> None:
    continuations = descend(trie, prefix, signed(0), len(prefix))
    count = 0
    for word in range(len(offsets) - 1):
        start, stop = offsets[word], offsets[word + 1]
        characters = 0
        for position in range(start, stop):
            characters += data[unsigned(position)] & 0xC0 != 0x80
        node = ROOT if characters <= most_characters else NOTHING
        while start < stop and node != NOTHING:
            piece, start = longest_key(trie, node, data, start, stop)
            ids[count] = piece
            count += 1
            node = NOTHING if piece == NOTHING else continuations
        if start < stop:  # one part that no piece fits makes the whole word unknown
            ids[id_offsets[word]] = unknown
            count = id_offsets[word] + 1
        id_offsets[word + 1] = count
