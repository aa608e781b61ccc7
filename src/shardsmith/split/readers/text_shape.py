"""Stop where a text file is about to be read as a document a line, and plainly is something else."""

import re
from itertools import pairwise

from shardsmith.core.errors import UserError
from shardsmith.split.readers.input_file import InputFile

SAMPLE_BYTES = 2**17
SEPARATOR_LINE = re.compile(rb"\n[ \t]*(<\|\w+\|>|</s>|<eo[dst]>|\[EO[DST]\])[ \t\r]*\n", re.IGNORECASE)
CHECKSUM_LINES = re.compile(rb"([0-9a-f]{32,128} [ *][^\n]+\.\w+\r?\n)+")
WRAPPING_WIDTHS = range(40, 133)
FEWEST_BREAKS = 5
SENTENCE_END = re.compile(r"""[.!?]["'”’)]*( +["'“‘(]*[^\W\d]|$)""")
AS_LINES = "If each line is a document after all, set `document: line`."


def require_a_document_a_line(file: InputFile, head: bytes, newline: bytes) -> None:
    sample = head[:SAMPLE_BYTES].replace(newline, b"\n")
    if separator := SEPARATOR_LINE.search(b"\n" + sample + b"\n"):
        mark = separator[1].decode()
        raise file.error(
            sample.count(b"\n", 0, separator.start()) + 1,
            f'{mark} on a line of its own seems to end a document. Set `separator: "{mark}"`. {AS_LINES}',
        )
    if CHECKSUM_LINES.fullmatch(sample):
        raise UserError(f"{file.name} is a list of checksums. Leave it out with a glob in `path`. {AS_LINES}")
    if sample.count(b"\n") >= FEWEST_BREAKS and (width := _wrapping_width(sample)):
        raise UserError(
            f"{file.name} is prose wrapped at about {width} columns, so its lines are pieces of sentences. Set "
            f"`document: file`, or `document: paragraph` if blank lines separate its documents. {AS_LINES}"
        )


def _wrapping_width(sample: bytes) -> int | None:
    """The width at which the lines were wrapped, if many of them break off in mid-sentence where they are full."""
    lines = [line.rstrip() for line in sample.decode(errors="replace").split("\n")]
    lengths = sorted(len(line) for line in lines if line)
    width = lengths[len(lengths) * 19 // 20] if lengths else 0  # a few lines, such as a long address, stick out
    if width not in WRAPPING_WIDTHS:
        return None
    # How long each line that breaks off would have been with the next word.
    breaks = [length for pair in pairwise(lines) if (length := _length_if_unbroken(*pair)) > 0.85 * width]
    if len(breaks) < max(FEWEST_BREAKS, len(lengths) / 4):
        return None
    # Labels, log lines and lower-case messages of one length also look full. So it takes sentences as well, and either
    # lines that a program filled to the last word, or sentences that start with a capital in mid-line.
    is_filled = sum(length > width for length in breaks) >= 0.9 * len(breaks)
    sentence_ends = [end for line in lines if (end := SENTENCE_END.search(line))]
    if is_filled:
        return width if len(sentence_ends) >= len(breaks) / 10 else None
    return width if sum(end[0][-1].isupper() for end in sentence_ends) >= len(breaks) / 20 else None


def _length_if_unbroken(line: str, following: str) -> int:
    """Of the line with the next word; 0 unless a sentence seems to go on there."""
    next_word = following.lstrip().partition(" ")[0]
    starts_no_sentence = next_word[:1].isalpha() and not next_word[0].isupper()  # some scripts have no case
    goes_on = line.count(" ") >= 4 and starts_no_sentence and (line[-1].isalpha() or line[-1] in ",;-")
    return len(line) + 1 + len(next_word) if goes_on else 0
