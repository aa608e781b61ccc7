"""shardsmith's words and sentences, restated in plain Python, to put into datatrove's filters in place of spaCy's."""

import re
import sys
import unicodedata

ALL = [chr(point) for point in range(sys.maxunicode + 1)]
UNSPACED_BLOCKS = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
INVISIBLE = "\xad\u200c\u200d\u200e\u200f\u2060\ufeff"
JOINERS = "&'.@_’"


def _kind(character):
    """A letter that stands for all the characters that behave alike."""
    if character.isspace():
        return " "
    if character in INVISIBLE or (unicodedata.category(character)[0] == "M" and ord(character) < 0x20000):
        return "m"
    if character.isalpha() and UNSPACED_BLOCKS.match(character):
        return "u"
    return "a" if character.isalnum() else "j" if character in JOINERS else "p"


KINDS = "".join(map(_kind, ALL))
WORD = re.compile("(?P<word>[am]+(?:j[am]+)*|um*)|[jp]+")
SAME_MARKS = re.compile(r"(.)\1*", re.DOTALL)


def split_into_words(text, language=None):
    words = []
    for found in WORD.finditer(text.translate(KINDS)):
        piece = text[found.start() : found.end()]
        words += [piece] if found["word"] else [run[0] for run in SAME_MARKS.finditer(piece)]
    return words


def split_into_sentences(line, language=None):
    from datatrove.utils.text import TERMINAL_PUNCTUATION

    sentences, ended = [""], False
    for at, character in enumerate(line):
        if character == ".":
            before, after = line[at - 1 : at], line[at + 1 : at + 2] or " "
            ended |= "." not in (before, after) and KINDS[ord(after)] not in "amu"
        elif character in TERMINAL_PUNCTUATION:
            ended = True
        elif ended and KINDS[ord(character)] in "amu":
            sentences.append("")
            ended = False
        sentences[-1] += character
    return sentences
