"""Cut texts where the ids of the parts, end to end, are the ids of the whole.

Passages bound the memory that a long document takes, and the text that one odd character sends to the reference.
Words repeat, so each distinct one is encoded only once.
"""

import re
from enum import Enum

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import cut
from shardsmith.encode.pipeline import Pipeline, Step, kinds

PASSAGE_BYTES = 8192

# In UTF-8: visible ASCII, and the blocks of letters from Latin to Hangul. None of these is a space of any kind.
_LETTERS = (rb"[!-~]", rb"[\xc3-\xca\xce-\xd7\xd9-\xdf].", rb"[\xe0\xe4-\xed]..")
_AFTER_LETTER = b"(?:" + b"|".join(b"(?<=" + letter + b")" for letter in _LETTERS) + b")"
_BEFORE_LETTER = b"(?=" + b"|".join(_LETTERS) + b")"


class Cuts(Enum):
    """Where a pipeline allows a cut. The value finds the next place; the cut goes before the match."""

    NOWHERE = None
    AT_LONE_SPACES = re.compile(b"(?= )" + _AFTER_LETTER + b" " + _BEFORE_LETTER)
    AT_WHITESPACE = re.compile(rb"(?<=[!-\xff])[ \t\n\r](?![\xcc\xcd])")


DROP_WHITESPACE = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
# Normalizers that look no further than a character and the marks on it.
LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}


def allowed_cuts(pipeline: Pipeline) -> Cuts:
    steps, tokens = pipeline.pre_tokenizers, pipeline.matched_tokens
    if (
        not steps
        or not all(map(_is_local, pipeline.normalizers))
        or any(re.search(r"\S\s", token["content"]) for token in tokens)
    ):
        return Cuts.NOWHERE
    first = steps[0]
    if first["type"] in DROP_WHITESPACE:
        marks_the_start = any(step.get("prepend_scheme") == "first" for step in steps)
        matches_whitespace = any(re.search(r"\s", token["content"]) for token in tokens)
        return Cuts.NOWHERE if marks_the_start or matches_whitespace else Cuts.AT_WHITESPACE
    starts_word_at_space = (
        (first["type"] == "Metaspace" and first["split"])
        or (kinds(steps) in (["ByteLevel"], ["Digits", "ByteLevel"]) and steps[-1]["use_regex"])
        or (set(kinds(steps[:-1])) == {"Split"} and steps[-1]["type"] == "ByteLevel")
    )
    takes_the_space = any(token["rstrip"] or (token["single_word"] and token["content"][0] == " ") for token in tokens)
    return Cuts.AT_LONE_SPACES if starts_word_at_space and not takes_the_space else Cuts.NOWHERE


def _is_local(normalizer: Step) -> bool:
    if normalizer["type"] == "Replace":
        pattern = normalizer["pattern"]
        return pattern == {"Regex": " {2,}"} or bool(re.fullmatch(r"\S+", pattern.get("String", ""), re.ASCII))
    return normalizer["type"] in LOCAL_NORMALIZERS or normalizer["type"] == "Strip"


def into_passages(texts: Ragged, cuts: Cuts, size: int = PASSAGE_BYTES) -> Ragged:
    """Cut each text at the first allowed place after every `size` bytes."""
    if cuts.value is None:
        return texts
    search, data, positions = cuts.value.search, texts.values.data, []
    long = np.flatnonzero(texts.lengths > size)
    for position, stop in zip(texts.offsets[long].tolist(), texts.offsets[long + 1].tolist(), strict=True):
        while match := search(data, position + size, stop):
            position = match.start()
            positions.append(position)
    return cut(texts, np.array(positions, np.int64))


def into_words(texts: Ragged) -> Ragged:
    """Cut at every place that `Cuts.AT_WHITESPACE` finds, so a word keeps the whitespace before it."""
    data = texts.values
    blank = data <= ord(" ")
    starts = np.flatnonzero(blank[1:] > blank[:-1]) + 1
    first, second = data[starts], data.take(starts + 1, mode="clip")
    # BERT deletes other control characters, which joins their neighbours. A combining mark may fuse with the space.
    is_whitespace = (first == ord(" ")) | (first == ord("\n")) | (first == ord("\t")) | (first == ord("\r"))
    return cut(texts, starts[is_whitespace & (second != 0xCC) & (second != 0xCD)])
