"""Where each token lies in its text. Fast engines give only ids, so the tokens are spelled out along the text."""

import re
from typing import NamedTuple

import numpy as np

from shardsmith.core.byte_level import BYTE_OF
from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_bytes
from shardsmith.encode.pipeline import Pipeline, kinds

BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
ADDED, TAKES_SPACE_BEFORE, TAKES_SPACE_AFTER = 1, 2, 4
SPACE = ord(" ")


class Offsets(NamedTuple):
    starts: np.ndarray  # for each id, a position among the bytes of all the texts
    ends: np.ndarray
    found: np.ndarray  # for each text, whether its tokens spell it. They do not where a normalizer changed it.


def pieces_of(pipeline: Pipeline) -> dict[str, int]:
    """The ids of the model's own tokens."""
    vocabulary = pipeline.model["vocab"]
    return vocabulary if isinstance(vocabulary, dict) else {piece: index for index, (piece, _) in enumerate(vocabulary)}


class Spellings:
    """The bytes that each id stands for."""

    def __init__(self, pipeline: Pipeline, size: int) -> None:
        spellings = [b""] * size
        byte_level = "ByteLevel" in kinds(pipeline.pre_tokenizers)
        for piece, index in pieces_of(pipeline).items():
            if byte_level:
                spellings[index] = piece.translate(BYTE_OF).encode("latin-1", "replace")
            elif byte := BYTE_PIECE.fullmatch(piece):
                spellings[index] = bytes.fromhex(byte[1])
            else:
                spellings[index] = piece.replace("▁", " ").encode()
        self._traits = np.zeros(size, np.uint8)
        for token in pipeline.added_tokens:
            spellings[token["id"]] = token["content"].encode()
            self._traits[token["id"]] = (
                ADDED + TAKES_SPACE_BEFORE * token["lstrip"] + TAKES_SPACE_AFTER * token["rstrip"]
            )
        self._spellings = from_bytes(spellings)
        self.lengths = self._spellings.lengths

    def locate(self, texts: Ragged, ids: Ragged) -> Offsets:
        """For a batch of texts, of under 2 GB."""
        starts, ends = np.empty((2, len(ids.values)), np.int32)
        found = np.empty(len(texts), bool)
        table = (self._spellings.values, self._spellings.offsets, self._traits)
        _locate(texts.values, texts.offsets, ids.values, ids.offsets, *table, starts, ends, found)
        return Offsets(starts, ends, found)


@kernel
def _is_space(byte: int) -> bool:
    return byte == SPACE or 9 <= byte <= 13


@kernel(python_below=800_000)
def _locate(
    text: np.ndarray,
    text_offsets: np.ndarray,
    ids: np.ndarray,
    id_offsets: np.ndarray,
    spelled: np.ndarray,
    spelled_offsets: np.ndarray,
    traits: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    found: np.ndarray,
) -> None:
    for row in range(len(found)):
        position, stop = text_offsets[row], text_offsets[row + 1]
        differs = False
        may_gain_space = True  # SentencePiece puts a space before a text, and may after an added token
        for index in range(id_offsets[row], id_offsets[row + 1]):
            token = np.int64(ids[index])
            trait, first, last = traits[token], spelled_offsets[token], spelled_offsets[token + 1]
            start = position
            if trait & TAKES_SPACE_BEFORE:
                while position < stop and _is_space(text[position]):
                    position += 1
            if may_gain_space and first < last and position < stop and spelled[first] == SPACE != text[position]:
                first += 1
            if position + last - first > stop:
                differs = True
                break
            if trait:
                for step in range(last - first):
                    differs |= text[position + step] != spelled[first + step]
            elif first < last:  # one byte of each token shows any drift, at a third of the cost
                differs |= text[position] != spelled[first]
            position += last - first
            if trait & TAKES_SPACE_AFTER:
                while position < stop and _is_space(text[position]):
                    position += 1
            # A gained space that is a token by itself belongs to the character after it.
            starts[index], ends[index] = start, max(position, start + 1)
            may_gain_space = trait != 0
        found[row] = not differs and position == stop
        if not found[row]:
            starts[id_offsets[row] : id_offsets[row + 1]] = text_offsets[row]
            ends[id_offsets[row] : id_offsets[row + 1]] = text_offsets[row]
