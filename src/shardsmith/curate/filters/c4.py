"""C4's rules (Raffel et al. 2020), which remove lines and drop documents.

Every text is edited, kept or not, so that moving an earlier filter's threshold changes no text and tokenizes nothing.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from shardsmith.config.curation import C4
from shardsmith.core.compiled import kernel
from shardsmith.core.ragged import Ragged
from shardsmith.curate.characters import DIGIT, RUNS_ON, SPACE, TERMINAL, UNSPACED, character_at, character_traits
from shardsmith.curate.scanning import DOT, NEWLINE, ends_in_dots, next_line, stripped
from shardsmith.curate.sieve import Sieve

OPEN, CLOSE, LOWER_K = b"[]k"
KELVIN = 0x212A  # the one character outside ASCII whose lower case is an ASCII letter
LINE_ENDS = tuple(b".?!\"'")
EDIT, CITATION_NEEDED = (np.frombuffer(mark, np.uint8) for mark in (b"[edit]", b"[citation needed]"))

# What a line can hold, a bit each.
LOREM_IPSUM, JAVASCRIPT, CURLY_BRACKET, POLICY = 1, 2, 4, 8
PHRASES = {
    "lorem ipsum": LOREM_IPSUM,
    "javascript": JAVASCRIPT,
    "{": CURLY_BRACKET,
    "terms of use": POLICY,
    "privacy policy": POLICY,
    "cookie policy": POLICY,
    "uses cookies": POLICY,
    "use of cookies": POLICY,
    "use cookies": POLICY,
}


class Finder(NamedTuple):
    """An automaton that reads a line once and finds all the phrases, in any case."""

    moves: np.ndarray  # the next state, for a state and a byte
    found: np.ndarray  # what has just been read, for each state


class LineRules(NamedTuple):
    max_word_length: int
    min_words: int
    citations: bool
    end_punctuation: bool
    sought: int


def apply(sieve: Sieve, settings: C4) -> None:
    sought = LOREM_IPSUM * settings.lorem_ipsum | JAVASCRIPT * settings.javascript
    sought |= CURLY_BRACKET * settings.curly_bracket | POLICY * settings.policy
    longest = len(sieve.texts.values) if settings.max_word_length is None else settings.max_word_length
    rules = LineRules(longest, settings.min_line_words or 0, settings.citations, settings.end_punctuation, sought)
    traits = character_traits()
    values, offsets, lines, fatal = _edit(sieve.texts.values, sieve.texts.offsets, rules, _finder(), traits)
    sieve.edit(Ragged(values, offsets))
    sieve.drop("c4.lorem_ipsum", fatal == LOREM_IPSUM)
    sieve.drop("c4.curly_bracket", fatal == CURLY_BRACKET)
    sieve.limit("c4.min_sentences", settings, lines + _sentence_breaks(values, offsets, sieve.rows, traits))
    sieve.drop("c4.empty", sieve.texts.lengths == 0)


@cache
def _finder() -> Finder:
    """A state is the longest end of what was read that begins a phrase."""
    states = sorted({phrase[:length] for phrase in PHRASES for length in range(len(phrase) + 1)})
    numbers = {state: number for number, state in enumerate(states)}
    moves = np.zeros((len(states), 256), np.uint8)
    for state, letter in product(states, set("".join(PHRASES))):
        read = state + letter
        while read not in numbers:
            read = read[1:]
        moves[numbers[state], [ord(letter), ord(letter.upper())]] = numbers[read]
    return Finder(moves, np.array([PHRASES.get(state, 0) for state in states], np.uint8))


@kernel
def _edit(
    values: np.ndarray, offsets: np.ndarray, rules: LineRules, finder: Finder, traits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The edited texts' values and offsets, the lines that each keeps, and what it holds that drops it.

    A text that is dropped for what it holds becomes empty, since no threshold can bring it back.
    """
    edited, ends = np.empty(len(values) + 1, np.uint8), np.zeros(len(offsets), np.int64)
    lines, fatal = np.zeros(len(offsets) - 1, np.int64), np.zeros(len(offsets) - 1, np.uint8)
    for row in range(len(offsets) - 1):
        text = values[offsets[row] : offsets[row + 1]]
        at, end = 0, ends[row]
        while at < len(text) and not fatal[row]:
            stop, following = next_line(text, at, traits)
            start, stop = stripped(text, at, stop, traits)
            at = following
            if not _has_fitting_words(text[start:stop], rules, traits):
                continue
            line = edited[end : end + _copy(text[start:stop], edited[end:], rules.citations, traits)]
            if rules.end_punctuation and (len(line) == 0 or line[-1] not in LINE_ENDS or ends_in_dots(line)):
                continue
            found = _find(line, finder) & rules.sought
            if found & LOREM_IPSUM:
                fatal[row] = LOREM_IPSUM
            elif found & CURLY_BRACKET and not found & JAVASCRIPT:
                fatal[row] = CURLY_BRACKET
            elif not found:
                lines[row] += 1
                edited[end + len(line)] = NEWLINE
                end += len(line) + 1
        start, stop = stripped(edited, ends[row], ends[row] if fatal[row] else end, traits)
        if start > ends[row]:
            _copy(edited[start:stop], edited[ends[row] :], False, traits)
        ends[row + 1] = ends[row] + stop - start
    return edited[: ends[-1]], ends, lines, fatal


@kernel(allocates=False)
def _has_fitting_words(line: np.ndarray, rules: LineRules, traits: np.ndarray) -> bool:
    """Here a word is whatever lies between spaces."""
    words = length = at = 0
    while at < len(line) and (words < rules.min_words or length + len(line) - at > rules.max_word_length):
        point, at = character_at(line, at)
        length = 0 if traits[point] & SPACE else length + 1
        words += length == 1
        if length > rules.max_word_length:
            return False
    return words >= rules.min_words


@kernel(allocates=False)
def _copy(line: np.ndarray, target: np.ndarray, without_citations: bool, traits: np.ndarray) -> int:
    """Returns how many bytes it wrote."""
    at = size = 0
    while at < len(line):
        byte = line[np.uint64(at)]
        skip = _citation_size(line[at:], traits) if byte == OPEN and without_citations else 0
        if skip:
            at += skip
        else:
            target[np.uint64(size)] = byte
            at, size = at + 1, size + 1
    return size


@kernel(allocates=False)
def _citation_size(rest: np.ndarray, traits: np.ndarray) -> int:
    """The bytes of the citation mark that starts at this bracket, or 0 if none does."""
    for mark in (EDIT, CITATION_NEEDED):
        same = 0
        while same < min(len(mark), len(rest)) and rest[same] == mark[same]:
            same += 1
        if same == len(mark):
            return same
    at = 1
    while at < len(rest):
        point, at = character_at(rest, at)
        if not traits[point] & DIGIT:
            return at if point == CLOSE else 0
    return 0


@kernel(allocates=False)
def _find(line: np.ndarray, finder: Finder) -> int:
    state = found = at = 0
    while at < len(line):
        point, at = character_at(line, at)
        letter = point if point < 0x80 else np.uint32(LOWER_K if point == KELVIN else 0)
        state = finder.moves[state, letter]
        found |= finder.found[state]
    return found


@kernel
def _sentence_breaks(values: np.ndarray, offsets: np.ndarray, rows: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """How often a sentence starts inside a line: at the first letter or digit after a mark that ends sentences.

    A full stop ends none if it touches another, or stands directly before a letter or digit.
    """
    breaks = np.zeros(len(offsets) - 1, np.int64)
    for row in rows:
        text = values[offsets[row] : offsets[row + 1]]
        at, ended = 0, False
        while at < len(text):
            point, at = character_at(text, at)
            if point == DOT:
                following = character_at(text, at)[0] if at < len(text) else NEWLINE
                alone = following != DOT and (at < 2 or text[at - 2] != DOT)
                ended |= alone and not traits[following] & (RUNS_ON | UNSPACED)
            elif traits[point] & TERMINAL:
                ended = True
            elif ended and (point == NEWLINE or traits[point] & (RUNS_ON | UNSPACED)):
                breaks[row] += point != NEWLINE
                ended = False
    return breaks
