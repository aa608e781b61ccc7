"""Added tokens, which are found in a text before anything else cuts it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from tokenizers import pre_tokenizers

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine.stages import require
from shardsmith.encode.engine.trie import NOTHING, ROOT, build_trie, longest_key
from shardsmith.encode.engine.utf8 import bytes_of, extract, signed, unsigned
from shardsmith.encode.pipeline import Step
from shardsmith.encode.reference import Reference

ROW, START, STOP, TOKEN = range(4)  # the columns of a table of matches


@dataclass(frozen=True)
class Stretches:
    """Texts without their added tokens. A text with n tokens is n + 1 stretches, of which any may be empty."""

    texts: Ragged
    firsts: np.ndarray  # for each text its first stretch, and then the number of stretches
    followed: np.ndarray  # the stretches that a token follows
    token_ids: np.ndarray

    def join(self, ids: Ragged) -> Ragged:
        """The ids of the texts, from those of the stretches."""
        if not len(self.followed):
            return ids
        values = np.insert(ids.values, ids.offsets[self.followed + 1], self.token_ids)
        return Ragged(values, ids.offsets[self.firsts] + self.firsts - np.arange(len(self.firsts)))


class AddedTokens:
    """Either those that are looked for before the text is normalized, or those that are looked for after."""

    def __init__(self, tokens: list[Step], normalized: bool, reference: Reference) -> None:
        self._tokens = [token for token in tokens if token["normalized"] == normalized]
        spell = reference.normalize if normalized else str
        self._spellings = {spell(token["content"]): index for index, token in enumerate(self._tokens)}
        require(len(self._spellings) == len(self._tokens) and all(self._spellings), "added tokens that normalize alike")
        self._ids = np.array([reference.tokenizer.token_to_id(token["content"]) for token in self._tokens], np.int64)
        self._has_options = np.array([t["lstrip"] or t["rstrip"] or t["single_word"] for t in self._tokens], bool)
        self._starts_token = np.zeros(256, bool)
        self._starts_token[[spelling.encode()[0] for spelling in self._spellings]] = True

    @cached_property
    def _trie(self) -> np.ndarray:
        return build_trie(self._spellings)

    def split(self, texts: Ragged) -> Stretches:
        matches = np.empty((len(texts.values) if self._tokens else 0, 4), np.int64)
        if self._tokens:
            matches = matches[: _find(bytes_of(texts), texts.offsets, self._starts_token, self._trie, matches)]
        if self._has_options[matches[:, TOKEN]].any():
            matches = np.array(list(self._apply_options(texts, matches)), np.int64).reshape(-1, 4)
        rows = np.arange(len(texts) + 1)
        firsts = rows + np.searchsorted(matches[:, ROW], rows)
        followed = matches[:, ROW] + np.arange(len(matches))
        if len(matches):
            starts, stops = np.empty((2, firsts[-1]), np.int64)
            starts[firsts[:-1]], stops[firsts[1:] - 1] = texts.offsets[:-1], texts.offsets[1:]
            stops[followed], starts[followed + 1] = matches[:, START], matches[:, STOP]
            texts = extract(texts, starts, np.maximum(starts, stops))
        return Stretches(texts, firsts, followed, self._ids[matches[:, TOKEN]])

    def _apply_options(self, texts: Ragged, matches: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
        """Drop a `single_word` token inside a word, and widen the others over the whitespace that they strip."""
        data, offsets, taken = texts.values.tobytes(), texts.offsets.tolist(), 0
        for row, start, stop, index in matches.tolist():
            token, first, last = self._tokens[index], offsets[row], offsets[row + 1]
            if token["single_word"] and (_in_word(_before(data, first, start)) or _in_word(_after(data, stop, last))):
                continue
            if token["lstrip"]:
                start = max(start, taken)
                while _is_space(character := _before(data, max(first, taken), start)):
                    start -= len(character.encode())
            while token["rstrip"] and _is_space(character := _after(data, stop, last)):
                stop += len(character.encode())
            if start < stop:
                taken = stop
                yield row, start, stop, index


def _before(data: bytes, first: int, position: int) -> str:
    return data[max(first, position - 4) : position].decode(errors="ignore")[-1:]


def _after(data: bytes, position: int, last: int) -> str:
    return data[position : min(last, position + 4)].decode(errors="ignore")[:1]


# The reference's `Whitespace` has the same idea of a word's characters and of spaces as its added tokens have.
@cache
def _in_word(character: str) -> bool:
    return bool(character) and len(pre_tokenizers.Whitespace().pre_tokenize_str(f"a{character}a")) == 1


@cache
def _is_space(character: str) -> bool:
    return bool(character) and not pre_tokenizers.Whitespace().pre_tokenize_str(character)


@kernel(allocates=False)
def _find(
    data: np.ndarray, offsets: np.ndarray, starts_token: np.ndarray, trie: np.ndarray, matches: np.ndarray
) -> int:
    """List the longest token at each place, from left to right, and return how many there are."""
    count = 0
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        while position < stop:
            if starts_token[data[unsigned(position)]]:
                token, end = longest_key(trie, signed(ROOT), data, position, stop)
                if token != NOTHING:
                    matches[count, ROW], matches[count, TOKEN] = row, token
                    matches[count, START], matches[count, STOP] = position, end
                    count += 1
                    position = end - 1
            position += 1
    return count
