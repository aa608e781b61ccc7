"""Gopher's rules for what running English text looks like (Rae et al. 2021, appendix A.1.1)."""

import numpy as np

from shardsmith.config.curation import GopherQuality
from shardsmith.core.compiled import kernel
from shardsmith.curate.characters import (
    CONTENT,
    LETTER,
    character_at,
    character_before,
    character_traits,
    hash_as_written,
)
from shardsmith.curate.scanning import DOT, ends_in_dots, next_line, stripped
from shardsmith.curate.sieve import Sieve
from shardsmith.curate.words import Words

HASH, DASH, BULLET, ELLIPSIS = map(ord, "#-•…")


def apply(sieve: Sieve, settings: GopherQuality) -> None:
    def limit(key: str, amounts: np.ndarray, per: np.ndarray | int = 1) -> None:
        sieve.limit(f"gopher_quality.{key}", settings, amounts, per)

    words = np.diff(sieve.words.offsets)
    content_words, content_characters, letter_words = _count_words(sieve.words, sieve.rows)
    limit("min_words", content_words)
    limit("max_words", content_words)
    limit("min_word_length", content_characters, content_words)
    limit("max_word_length", content_characters, content_words)
    marks = _count_marks(sieve.texts.values, sieve.texts.offsets, sieve.rows, character_traits())
    hashes, ellipses, lines, bullet_lines, ellipsis_lines = marks
    limit("max_hashes", hashes, words)
    limit("max_ellipses", ellipses, words)
    limit("max_bullet_lines", bullet_lines, lines)
    limit("max_ellipsis_lines", ellipsis_lines, lines)
    limit("min_letter_words", letter_words, words)
    stop_words = np.array([hash_as_written(word) for word in dict.fromkeys(settings.stop_words)], np.uint64)
    limit("min_stop_words", _count_present(sieve.words, sieve.rows, stop_words))


@kernel
def _count_words(words: Words, rows: np.ndarray) -> np.ndarray:
    result = np.zeros((3, len(words.offsets) - 1), np.int64)
    for row in rows:
        content_words = content_characters = letter_words = 0
        for at in range(words.offsets[row], words.offsets[row + 1]):
            is_content = words.traits[at] & CONTENT != 0
            content_words += is_content
            content_characters += is_content * np.int64(words.lengths[at])
            letter_words += words.traits[at] & LETTER != 0
        result[0, row], result[1, row], result[2, row] = content_words, content_characters, letter_words
    return result


@kernel
def _count_marks(values: np.ndarray, offsets: np.ndarray, rows: np.ndarray, traits: np.ndarray) -> np.ndarray:
    result = np.zeros((5, len(offsets) - 1), np.int64)
    for row in rows:
        text = values[offsets[row] : offsets[row + 1]]
        result[0, row], result[1, row] = _count_signs(text)
        at = 0
        while at < len(text):
            end, following = next_line(text, at, traits)
            start, stop = stripped(text, at, end, traits)
            at = following
            result[2, row] += 1
            if start < stop:
                result[3, row] += character_at(text, start)[0] in (BULLET, DASH)
                result[4, row] += character_before(text, stop)[0] == ELLIPSIS or ends_in_dots(text[start:stop])
    return result


@kernel(allocates=False)
def _count_signs(text: np.ndarray) -> tuple[int, int]:
    """Its `#` signs and its ellipses."""
    hashes = ellipses = dots = 0
    for at in range(len(text)):
        hashes += text[at] == HASH
        dots = (dots + 1) * (text[at] == DOT)
        if dots == 3 or (text[at] == 0xE2 and character_at(text, at)[0] == ELLIPSIS):
            ellipses, dots = ellipses + 1, 0
    return hashes, ellipses


@kernel
def _count_present(words: Words, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    result = np.zeros(len(words.offsets) - 1, np.int64)
    for row in rows:
        for word in wanted:
            for other in words.hashes[words.offsets[row] : words.offsets[row + 1]]:
                if other == word:
                    result[row] += 1
                    break
    return result
