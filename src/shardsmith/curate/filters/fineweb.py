"""FineWeb's own rules against lists and fragments (Penedo et al. 2024)."""

import numpy as np

from shardsmith.config.curation import FineWeb
from shardsmith.core.compiled import kernel
from shardsmith.curate.characters import TERMINAL, character_before, character_traits, count_characters
from shardsmith.curate.scanning import enter, hash_bytes, new_set, stripped
from shardsmith.curate.sieve import Sieve


def apply(sieve: Sieve, settings: FineWeb) -> None:
    texts, breaks = sieve.texts, sieve.newlines
    short_length, traits = settings.short_line_length, character_traits()
    counts = _count_lines(texts.values, texts.offsets, breaks.values, breaks.offsets, sieve.rows, short_length, traits)
    lines, punctuated, short, repeated_characters, characters = counts
    sieve.limit("fineweb.min_punctuated_lines", settings, punctuated, lines)
    sieve.limit("fineweb.max_short_lines", settings, short, lines)
    sieve.limit("fineweb.max_line_characters", settings, repeated_characters, characters)
    sieve.limit("fineweb.max_newlines", settings, breaks.lengths, np.diff(sieve.words.offsets))


@kernel
def _count_lines(
    values: np.ndarray,
    offsets: np.ndarray,
    newlines: np.ndarray,
    newline_offsets: np.ndarray,
    rows: np.ndarray,
    short_length: int,
    traits: np.ndarray,
) -> np.ndarray:
    result = np.zeros((5, len(offsets) - 1), np.int64)
    for row in rows:
        first, last = newline_offsets[row], newline_offsets[row + 1]
        seen, start = new_set(last - first + 1), offsets[row]
        for at in range(first, last + 1):
            stop = newlines[at] if at < last else offsets[row + 1]
            length = count_characters(values, start, stop)
            result[4, row] += length
            if stripped(values, start, stop, traits)[0] < stop:
                result[0, row] += 1
                result[1, row] += traits[character_before(values, stop)[0]] & TERMINAL != 0
                result[2, row] += length <= short_length
                result[3, row] += length * enter(seen, hash_bytes(values, start, stop))[1]
            start = stop + 1
    return result
