"""The reference's normalizers, at the speed of a copy.

Most of them look no further than a *cluster*: a character and the marks that go with it. The reference normalizes each
distinct cluster once, and text that it would leave as it is passes straight through.
"""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.encode.engine.splitting import Matcher, escape
from shardsmith.encode.engine.stages import Rewrite, Unsupported
from shardsmith.encode.engine.utf8 import (
    MET,
    Substitution,
    bytes_of,
    character_table,
    extract,
    met_characters,
    prepend,
    read_character,
    repeated,
    splice,
    unsigned,
)
from shardsmith.encode.engine.word_cache import WordCache
from shardsmith.encode.pipeline import BY_CLUSTER, Step
from shardsmith.encode.reference import normalizer_of

# What is known of a character. Joining too much is safe: it only hands the reference a longer cluster.
CHANGES, JOINS_PREVIOUS, JOINS_NEXT = 1, 2, 4
# A byte is plain if it is ASCII that joins nothing and becomes one byte. The table of bytes flags all others.
NOT_PLAIN = 0x100
BLOCK = 8
VIRAMA = 9  # the combining class of the marks that join two consonants


def rewrite_of(step: Step) -> Rewrite:
    if step["type"] in BY_CLUSTER:
        return ByCluster(step)
    if step["type"] == "Prepend":
        return partial(prepend, step["prepend"])
    if step["type"] == "Strip":
        return partial(_strip, Matcher(r"\s+"), step["strip_left"], step["strip_right"])
    if step["type"] == "Replace":
        literal = step["pattern"].get("String", "")
        if len(literal.encode()) == 1:
            return Substitution({ord(literal): step["content"]})
        with suppress(Unsupported):
            return partial(_replace, Matcher(step["pattern"].get("Regex") or escape(literal)), step["content"])
    return partial(_each, normalizer_of(step))


def _each(normalize: Callable[[str], str], texts: Ragged) -> Ragged:
    return from_strings([text and normalize(text) for text in to_strings(texts)])


def _matches(matcher: Matcher, texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
    parts = matcher.split(texts)
    matches = np.flatnonzero(parts.is_match)
    return parts.texts.offsets[matches], parts.texts.offsets[matches + 1]


def _replace(matcher: Matcher, content: str, texts: Ragged) -> Ragged:
    starts, stops = _matches(matcher, texts)
    return splice(texts, starts, stops, repeated(content, len(starts)))


def _strip(whitespace: Matcher, left: bool, right: bool, texts: Ragged) -> Ragged:
    starts, stops = _matches(whitespace, texts)
    is_edge = np.zeros(len(texts.values) + 1, bool)
    is_edge[texts.offsets] = True
    stripped = (left & is_edge[starts]) | (right & is_edge[stops])
    return splice(texts, starts[stripped], stops[stripped], repeated("", stripped.sum()))


class ByCluster:
    def __init__(self, step: Step) -> None:
        self._normalize = normalizer_of(step)
        self._by_grapheme = step["type"] == "Precompiled"
        self._clusters = WordCache(np.dtype(np.uint8), slot_bits=17)
        self._facts = character_table()
        self._learn_characters()
        self._plain = np.arange(256, dtype=np.uint16) | NOT_PLAIN
        for code in range(128):
            normal = self._normalize(chr(code)).encode()
            if len(normal) == 1 and not self._facts[code] & (JOINS_PREVIOUS | JOINS_NEXT):
                self._plain[code] = normal[0]

    def __call__(self, texts: Ragged) -> Ragged:
        mapped = Ragged(texts.values.copy(), texts.offsets)
        starts, stops = np.empty((2, len(texts.values)), np.int64)
        while True:
            tables = self._plain, self._facts
            count, met_unseen = _find_clusters(bytes_of(texts), texts.offsets, *tables, mapped.values, starts, stops)
            if not met_unseen:
                break
            self._learn_characters()
        starts, stops = starts[:count], stops[:count]
        clusters = extract(texts, starts, stops)
        return splice(mapped, starts, stops, self._clusters(partial(_each, self._normalize), clusters))

    def _learn_characters(self) -> None:
        for character in met_characters(self._facts):
            normal = self._normalize(character)
            facts = _joins(character) | (CHANGES if normal != character else 0)
            if not normal:
                facts |= JOINS_PREVIOUS  # once it is gone, the marks on either side of it are neighbours
            if self._by_grapheme and character == "\r":
                facts |= JOINS_NEXT  # with a line feed it is one grapheme
            self._facts[ord(character)] = facts


def _joins(character: str) -> int:
    """On which sides a character may fuse, change places or form one grapheme with its neighbour."""
    category = unicodedata.category(character)
    # The reference may follow a later edition of Unicode than Python does, so what is new or rare joins both.
    is_rare = category in ("Cn", "Cf") or character > "\uffff" or character == "\N{MALAYALAM LETTER DOT REPH}"
    if is_rare or _is_jamo(character) or unicodedata.combining(character) == VIRAMA:
        return JOINS_PREVIOUS | JOINS_NEXT
    first = unicodedata.normalize("NFKD", character)[0]
    is_mark = category[0] == "M" or unicodedata.category(first)[0] == "M"
    is_vowel_or_final = _is_jamo(first) and first >= "\N{HANGUL JUNGSEONG FILLER}"
    return JOINS_PREVIOUS if is_mark or is_vowel_or_final else 0


def _is_jamo(character: str) -> bool:
    """Whether it is one of the letters from which Hangul syllables are composed."""
    return "\u1100" <= character <= "\u11ff" or "\ua960" <= character <= "\ua97f" or "\ud7b0" <= character <= "\ud7ff"


@kernel(allocates=False)
def _find_clusters(
    data: np.ndarray,
    offsets: np.ndarray,
    plain: np.ndarray,
    facts_of: np.ndarray,
    mapped: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> tuple[int, bool]:
    """Map the plain bytes in `mapped`, which is a copy of the text, and list the clusters that may need more than that.

    Return how many there are, and whether an unseen character makes it all void.
    """
    count, met_unseen = 0, False
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        cluster_start, is_listed, is_open = position, False, False
        while position < stop:
            run_start = position
            if not is_open and data[unsigned(position)] < 0x80:
                position = _map_plain_run(data, position, stop, plain, mapped)
            if position == stop:
                break
            if position > run_start:
                cluster_start, is_listed = position - 1, False
            code, width = read_character(data, position)
            facts = facts_of[unsigned(code)]
            if facts >= MET:
                facts_of[code], met_unseen = MET, True
            if not is_open and not facts & JOINS_PREVIOUS:
                cluster_start, is_listed = position, False
            position += width
            if facts and not is_listed:
                starts[count], is_listed = cluster_start, True
                count += 1
            if is_listed:
                stops[count - 1] = position
            is_open = facts & JOINS_NEXT != 0
    return count, met_unseen


@kernel(allocates=False)
def _map_plain_run(data: np.ndarray, position: int, stop: int, plain: np.ndarray, mapped: np.ndarray) -> int:
    """Return where the run ends. Whole blocks go first, as they need one test each."""
    while position + BLOCK <= stop:
        flags = 0
        for step in range(BLOCK):
            byte = plain[data[unsigned(position + step)]]
            mapped[unsigned(position + step)] = byte & 0xFF
            flags |= byte
        if flags & NOT_PLAIN:
            break
        position += BLOCK
    while position < stop and plain[data[unsigned(position)]] < NOT_PLAIN:
        mapped[unsigned(position)] = plain[data[unsigned(position)]]
        position += 1
    return position
