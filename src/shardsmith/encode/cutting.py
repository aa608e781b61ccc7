"""Cut long texts into passages, only where the ids of the parts, end to end, are known to be the ids of the whole.

Passages bound the memory that a long document takes, let threads share it, and give the audit something to sample.
"""

import re
from enum import Enum

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import cut
from shardsmith.encode.pipeline import BY_CLUSTER, GPT2_WORDS, Pipeline, Step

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
# These can delete a letter or put a space beside it, so that a lone space is no longer alone.
MOVE_SPACES = {"BertNormalizer", "StripAccents"}

# Patterns that match every character, and in which no match has a space after anything but whitespace. That is not so
# for every pattern: BLOOM's leaves gaps that run on over a space, and multi-word BPE is made to.
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _SYMBOLS, _SPACES = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGITS = (r"\p{N}", r"\p{N}{1,3}")
SPLIT_AT_SPACES = {
    GPT2_WORDS,
    # Qwen's and Llama 3's
    *(rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|{digits}|{_SYMBOLS}[\r\n]*|{_SPACES}" for digits in _DIGITS),
    # GPT-4o's and Mistral's
    *(
        rf"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}|{digits}|{_SYMBOLS}[\r\n/]*|{_SPACES}"
        for ending in (f"{_CONTRACTIONS}?", "")
        for digits in _DIGITS
    ),
}


def allowed_cuts(pipeline: Pipeline) -> Cuts:
    steps, tokens, normalizers = pipeline.pre_tokenizers, pipeline.matched_tokens, pipeline.normalizers
    if (
        not steps
        or not all(map(_is_local, normalizers))
        or any(re.search(r"\S\s", token["content"]) for token in tokens)
        or any(step.get("prepend_scheme") == "first" for step in steps[1:])
    ):
        return Cuts.NOWHERE
    if steps[0]["type"] in DROP_WHITESPACE:
        matches_whitespace = any(re.search(r"\s", token["content"]) for token in tokens)
        replaces_spaces = any(_is_run_of_spaces(step) and step["content"] != " " for step in normalizers)
        return Cuts.NOWHERE if matches_whitespace or replaces_spaces else Cuts.AT_WHITESPACE
    takes_the_space = any(token["rstrip"] or (token["single_word"] and token["content"][0] == " ") for token in tokens)
    moves_spaces = any(step["type"] in MOVE_SPACES or step.get("strip_left") for step in normalizers)
    first = steps[1] if steps[0]["type"] == "Digits" and len(steps) > 1 else steps[0]
    return (
        Cuts.AT_LONE_SPACES if _starts_word_at_space(first) and not (takes_the_space or moves_spaces) else Cuts.NOWHERE
    )


def _starts_word_at_space(step: Step) -> bool:
    if step["type"] == "Split":
        if step["pattern"] == {"String": " "}:
            return bool(step["behavior"] == "Removed" and not step["invert"])
        keeps_matches = step["behavior"] == "Isolated" or (step["behavior"] == "Removed" and step["invert"])
        return keeps_matches and step["pattern"].get("Regex") in SPLIT_AT_SPACES
    return bool(step["split"] if step["type"] == "Metaspace" else step["type"] == "ByteLevel" and step["use_regex"])


def _is_local(normalizer: Step) -> bool:
    if normalizer["type"] == "Replace":
        sides = normalizer["pattern"].get("String", ""), normalizer["content"]
        return _is_run_of_spaces(normalizer) or all(re.fullmatch(r"\S+", side, re.ASCII) for side in sides)
    return normalizer["type"] in BY_CLUSTER or normalizer["type"] == "Strip"


def _is_run_of_spaces(normalizer: Step) -> bool:
    return bool(normalizer.get("pattern") == {"Regex": " {2,}"})


def into_passages(texts: Ragged, cuts: Cuts, size: int) -> Ragged:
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
