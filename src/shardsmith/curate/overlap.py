"""Show two texts side by side, with the runs of normalised words that they share marked."""

from itertools import groupby

import numpy as np

from shardsmith.core.texts import from_bytes
from shardsmith.curate.characters import normalised
from shardsmith.curate.words import PHRASE_BASE, split_words
from shardsmith.store.evidence import Excerpt, Passage

COMPARED_BYTES = 5_000_000  # of each text
EXCERPT_BYTES = 900
LEAD_BYTES = 200  # shown before the first shared word


def plain_excerpt(text: bytes, is_shared: bool = False) -> Excerpt:
    return Excerpt([Passage(text[:EXCERPT_BYTES].decode(errors="ignore"), is_shared)], False, len(text) > EXCERPT_BYTES)


def marked_excerpts(text: bytes, other: bytes, run_words: int) -> tuple[Excerpt, Excerpt]:
    """If either has fewer words than that, it must be shared whole."""
    if text == other:
        return plain_excerpt(text, is_shared=True), plain_excerpt(other, is_shared=True)
    pair = [whole[:COMPARED_BYTES].decode(errors="ignore").encode() for whole in (text, other)]
    words = split_words(from_bytes(pair), normalised())
    hashes, starts = np.split(words.hashes, words.offsets[1:2]), np.split(words.starts, words.offsets[1:2])
    size = min(run_words, *map(len, hashes))
    if size == 0:
        return plain_excerpt(text), plain_excerpt(other)
    runs = [_run_hashes(own, size) for own in hashes]
    first, second = (
        _excerpt(pair[side], starts[side], np.convolve(np.isin(runs[side], runs[1 - side]), np.ones(size)) > 0)
        for side in (0, 1)
    )
    return first, second


def _run_hashes(hashes: np.ndarray, size: int) -> np.ndarray:
    runs = np.zeros(len(hashes) - size + 1, np.uint64)
    for step in range(size):
        runs = (runs + hashes[step : step + len(runs)]) * PHRASE_BASE
    return runs


def _excerpt(text: bytes, starts: np.ndarray, is_shared: np.ndarray) -> Excerpt:
    """A word's mark reaches to the next word."""
    begin = max(int(starts[is_shared.argmax()]) - LEAD_BYTES, 0)
    window = np.arange(begin, min(begin + EXCERPT_BYTES, len(text)))
    marks = is_shared[np.maximum(np.searchsorted(starts, window, side="right") - 1, 0)]
    passages, at = [], begin
    for mark, run in groupby(marks.tolist()):
        size = len(list(run))
        passages.append(Passage(text[at : at + size].decode(errors="ignore"), mark))
        at += size
    return Excerpt(passages, begin > 0, at < len(text))
