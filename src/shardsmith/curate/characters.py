"""What curation knows of each Unicode character, as tables that a kernel can look up."""

import sys
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from shardsmith.core.compiled import kernel

# A character's traits, a bit each.
SPACE = 1
LINE_BREAK = 2  # where `str.splitlines` cuts
LETTER = 4
DIGIT = 8
TERMINAL = 16  # it can end a sentence
CONTENT = 32  # Gopher's rules do not count it as punctuation
RUNS_ON = 64  # with its like, it makes a word: letters, numbers and combining marks
COMBINING = 128
UNSPACED = 256  # a letter of a script that puts no spaces between words, so that it stands for a word
JOINER = 512  # between two characters that run on, it is part of their word

# A text's hash is its characters read as the digits of a number in this base, modulo 2**64. So the hash of two words
# end to end follows from their own.
BASE = 0x9E3779B97F4A7C15

CODE_POINTS = sys.maxunicode + 1
# Sets of code points, in hexadecimal.
LINE_BREAKS = "A-D 1C-1E 85 2028-2029"
JOINERS = "26 27 2E 40 5F 2019"
# Thai and Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPTS = "E00-FFF 1000-109F 1780-17FF 3005-30FF 31F0-31FF 3400-9FFF F900-FAFF FF66-FF9F 20000-3FFFF"
# Accents, variation selectors and invisible marks, which two copies of a word may have or lack.
IGNORED = "AD 300-36F 200C-200F 2060 FE00-FE0F FEFF"
# The filters are defined by these two sets, which are those of datatrove 0.10.1.
TERMINALS = """
    21 2E 3F 589 61D-61F 6D4 700-702 7F9 837 839 83D-83E 964-965 104A-104B 1362 1367-1368 166E 1735-1736 17D4-17D6
    17D9-17DA 1803 1809 1944-1945 1AA8-1AAB 1B5A-1B5B 1B5E-1B5F 1B7D-1B7E 1C3B-1C3C 1C7E-1C7F 203C-203D 2047-2049 2E2E
    2E3C 2E53-2E54 3002 A4FF A60E-A60F A6F3 A6F7 A876-A877 A8CE-A8CF A92F A9C8-A9C9 AA5D-AA5F AAF0-AAF1 ABEB FE52
    FE56-FE57 FF01 FF0E FF1F FF61 10A56-10A57 10F55-10F59 10F86-10F89 11047-11048 110BE-110C1 11141-11143 111C5-111C6
    111CD 111DE-111DF 11238-11239 1123B-1123C 112A9 1144B-1144C 115C2-115C3 115C9-115D7 11641-11642 1173C-1173E 11944
    11946 11A42-11A43 11A9B-11A9C 11C41-11C42 11EF7-11EF8 11F43-11F44 16A6E-16A6F 16AF5 16B37-16B38 16B44 16E98 1BC9F
    1DA88
"""
OTHER_PUNCTUATION = """
    0-8 B-1F 21-2F 3A-40 5B-60 7B-9F AB B4 BB 2013-2014 2019 201C-201E 2026 2236 2501 25BA 3001 3008-300D 3010-3011
    FF05 FF08-FF09 FF0C FF11 FF1A-FF1B FF5E
"""


class Alphabet(NamedTuple):
    """A way of reading text. At character `c`, a word's hash becomes `hash * factors[c] + terms[c]`."""

    traits: np.ndarray
    factors: np.ndarray
    terms: np.ndarray


def code_points(spans: str) -> np.ndarray:
    bounds = ([int(end, 16) for end in span.split("-")] for span in spans.split())
    return np.concatenate([np.arange(ends[0], ends[-1] + 1) for ends in bounds])


@cache
def character_traits() -> np.ndarray:
    characters = np.arange(CODE_POINTS, dtype=np.uint32).view("U1")
    traits = np.full(CODE_POINTS, CONTENT, np.uint16)
    traits[code_points(OTHER_PUNCTUATION)] = 0
    traits[code_points(TERMINALS)] = TERMINAL
    traits[code_points(LINE_BREAKS)] |= LINE_BREAK
    traits[code_points(JOINERS)] |= JOINER
    traits[np.strings.isspace(characters)] |= SPACE
    traits[np.strings.isalpha(characters)] |= LETTER
    traits[np.strings.isdecimal(characters)] |= DIGIT
    traits[np.strings.isalnum(characters)] |= RUNS_ON
    unspaced = code_points(UNSPACED_SCRIPTS)
    traits[unspaced[traits[unspaced] & LETTER > 0]] ^= RUNS_ON | UNSPACED
    others = np.flatnonzero(traits[:0x20000] == CONTENT).tolist()
    marks = [point for point in others if unicodedata.category(chr(point)).startswith("M")]
    traits[np.concatenate([marks, code_points(IGNORED)])] |= RUNS_ON | COMBINING
    return traits


@cache
def as_written() -> Alphabet:
    """The filters' reading: case counts, and punctuation marks are words."""
    factors = np.full(CODE_POINTS, BASE, np.uint64)
    return Alphabet(character_traits(), factors, np.arange(1, CODE_POINTS + 1, dtype=np.uint64))


@cache
def normalised() -> Alphabet:
    """The reading for comparing texts: case, accents and width do not count, and punctuation is a space."""
    traits, factors, terms = (table.copy() for table in as_written())
    traits[traits & (RUNS_ON | UNSPACED) == 0] = SPACE
    ignored = dict.fromkeys(code_points(IGNORED).tolist())
    spelt = traits != SPACE
    spelt[code_points("3400-9FFF 20000-2F7FF 30000-3FFFF")] = False  # most letters are Han, which has no other forms
    for point in np.flatnonzero(spelt).tolist():
        # Through upper case, so that the dotless i agrees with the I that it becomes.
        plain = unicodedata.normalize("NFKD", chr(point)).upper().casefold().translate(ignored)
        if plain != chr(point):
            factors[point], terms[point] = pow(BASE, len(plain), 2**64), hash_as_written(plain)
    return Alphabet(traits, factors, terms)


def hash_as_written(word: str) -> int:
    total = 0
    for character in word:
        total = (total * BASE + ord(character) + 1) % 2**64
    return total


@kernel(allocates=False)
def character_at(text: np.ndarray, at: int) -> tuple[np.uint32, int]:
    """The code point that starts at this byte of valid UTF-8, and where the next one starts."""
    lead = np.int64(text[np.uint64(at)])  # an unsigned index saves Numba's test for a negative one
    if lead < 0x80:
        return np.uint32(lead), at + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> size)
    for step in range(1, size):
        point = point << 6 | text[at + step] & 0x3F
    return np.uint32(point), at + size


@kernel(allocates=False)
def character_before(text: np.ndarray, stop: int) -> tuple[np.uint32, int]:
    """The code point that ends before this byte, and where it starts."""
    start = stop - 1
    while text[start] & 0xC0 == 0x80:
        start -= 1
    return character_at(text, start)[0], start


@kernel(allocates=False)
def count_characters(text: np.ndarray, start: int, stop: int) -> int:
    count = 0
    for at in range(start, stop):
        count += text[np.uint64(at)] & 0xC0 != 0x80
    return count
