"""A seam is a pair of bytes between which any text may be cut, with no change to its ids.

Cutting at seams takes one lookup for each byte, a quarter of the time that following a pattern takes. So normalized
text is cut at its seams, and only the parts that the word cache has not seen go through the real pre-tokenizers.
A table of seams is 256 by 256. Each function here says why its own are safe; where none is known there are none.
"""

import string
from itertools import pairwise

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings
from shardsmith.encode.engine.splitting import Matcher
from shardsmith.encode.engine.stages import Encode
from shardsmith.encode.engine.utf8 import bytes_of, cut_where, unsigned
from shardsmith.encode.pipeline import FALLBACK_PIECES, Step

WINDOW_BYTES = 2 << 20
SPACE = ord(" ")
WHITESPACE = list(b" \t\n\r")
PUNCTUATION = list(string.punctuation.encode())
VISIBLE = range(ord("!"), ord("~") + 1)
CONTINUATIONS = slice(0x80, 0xC0)  # the bytes that do not start a character


def no_seams() -> np.ndarray:
    return np.zeros((256, 256), bool)


def before_whitespace(and_punctuation: bool) -> np.ndarray:
    """For pre-tokenizers that drop whitespace, and may also make a word of each mark of punctuation.

    Whitespace stays with the word after it, which halves the number of lookups.
    """
    seams = no_seams()
    seams[:, WHITESPACE] = True
    if and_punctuation:
        seams[:, PUNCTUATION] = seams[PUNCTUATION, :] = True
    seams[WHITESPACE, :] = False
    return seams


def before_spaces() -> np.ndarray:
    """For `Metaspace`, which starts a word at each."""
    seams = no_seams()
    seams[:, SPACE] = True
    return seams


def between_matches(matchers: list[Matcher]) -> np.ndarray:
    """For patterns that isolate their matches, one after another. Only ASCII is judged.

    One of them must always end a part there, and the pair must mean nothing to those before it.
    """
    seams, unnoticed = no_seams(), np.ones((128, 128), bool)
    for matcher in matchers:
        never_crossed, always_starts = matcher.edges()
        unnoticed &= never_crossed
        seams[:128, :128] |= unnoticed & always_starts
    return seams


def between_unigram_pieces(model: Step) -> np.ndarray:
    """Visible ASCII that no piece spans: every way to spell the word ends a piece there.

    The part after the seam sums its scores from zero, which breaks ties as the whole word does only if no sum is ever
    rounded. That holds for SentencePiece's models, whose scores have 24 bits.
    """
    seams, pieces = no_seams(), [piece for piece, _ in model["vocab"]]
    if (np.array([score for _, score in model["vocab"]]) * 2.0**24 % 1).any() or model["unk_id"] is None:
        return seams
    # A run of unknown characters is one token, and the unknown token's own spelling joins such a run.
    unknown = list(map(ord, set(map(chr, VISIBLE)).difference(pieces))) + list(pieces[model["unk_id"]].encode())
    text = from_strings([" ".join(pieces)]).values
    seams[np.ix_(VISIBLE, VISIBLE)] = True
    seams[text[:-1], text[1:]] = seams[np.ix_(unknown, unknown)] = False
    return seams


def between_merges(model: Step, space: str) -> np.ndarray:
    """For Llama's and Gemma's BPE, which runs over a whole text: characters that no merge joins.

    The model sees `space` for each space. It must know every character, if only by its bytes.
    """
    seams, pieces = no_seams(), model["vocab"]
    is_known = [piece in pieces or (byte < 0x80 and chr(byte) in pieces) for byte, piece in enumerate(FALLBACK_PIECES)]
    has_affixes = model["continuing_subword_prefix"] or model["end_of_word_suffix"]
    if not (model["byte_fallback"] and all(is_known)) or model["ignore_merges"] or has_affixes:
        return seams
    if not set(FALLBACK_PIECES).isdisjoint(piece for merge in model["merges"] for piece in merge):
        return seams
    seams[:] = True
    seams[:, CONTINUATIONS] = False
    for left, right in {(left[-1], right[0]) for left, right in model["merges"]}:
        before = [left.encode()[-1], *([SPACE] if left == space else [])]
        after = [right.encode()[0], *([SPACE] if right == space else [])]
        for byte in before:
            for following in after:
                seams[byte, following] = False
    return seams


def cut_at(seams: np.ndarray, then: Encode, texts: Ragged) -> Ragged:
    """With its table given, a stage."""
    is_cut = np.empty(len(texts.values) + 1, bool)
    _mark_seams(bytes_of(texts), seams.ravel(), is_cut)
    if len(texts.values) > 2 * WINDOW_BYTES:
        return _by_window(is_cut, then, texts)
    parts, firsts = cut_where(texts, is_cut)
    ids = then(parts)
    return Ragged(ids.values, ids.offsets[firsts])


def _by_window(is_cut: np.ndarray, then: Encode, texts: Ragged) -> Ragged:
    """For a long text. Its parts would take ten bytes of memory for each of its bytes, were they listed at once."""
    is_cut[texts.offsets] = True
    bounds = {start + int(is_cut[start:].argmax()) for start in range(0, len(texts.values), WINDOW_BYTES)}
    values, offsets = [], np.zeros_like(texts.offsets)
    for start, stop in pairwise(sorted({*bounds, len(texts.values)})):
        cuts = np.flatnonzero(is_cut[start : stop + 1])
        ids = then(Ragged(texts.values[start:stop], cuts))
        values.append(ids.values)
        offsets += ids.offsets[np.searchsorted(cuts, np.minimum(texts.offsets, stop) - start)]
    return Ragged(np.concatenate(values), offsets)


@kernel(allocates=False)
def _mark_seams(data: np.ndarray, seams: np.ndarray, is_cut: np.ndarray) -> None:
    previous = 0
    for position in range(len(data)):
        byte = data[position]
        is_cut[position] = seams[unsigned(previous << 8 | byte)]
        previous = byte
