"""Backslash escapes, as Postgres, MySQL and Spark write them into tables."""

import re

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_bytes, to_arrow, to_bytes

SQL_NULL = b"\\N"
SQL_END = b"\\."  # on a line of its own, after the rows of a Postgres dump
SQL_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"v": b"\v", b"0": b"\0", b"Z": b"\x1a"}
SQL_CURE = (
    "If the file is a Postgres or MySQL export, set `escape: sql`; if backslashes are ordinary text, `escape: none`"
)
SQL_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)
ONLY_SQL_ESCAPES = re.compile(rb"(?:[^\\]++|\\[nrtbfv\\])*+")
# As in "one.\nTwo", but not in a Windows path, in "type \n", nor in "$\nu$".
ESCAPED_NEWLINE = re.compile(rb"(?<!\S)(?!\w:|\.*\\)[^\s\\]++(?<![$({])(?:\\r)?\\n")


def unescaped(cells: Ragged, escape: str, quote: bytes) -> Ragged:
    if not (cells.values == ord("\\")).any():
        return cells
    texts = to_bytes(to_arrow(cells))
    if escape == "quotes":
        pair = re.compile(rb"\\([\\%b])" % re.escape(quote or b'"'))
        return from_bytes([pair.sub(rb"\1", text) for text in texts])
    return from_bytes([b"" if text == SQL_NULL else _sql_text(text) for text in texts])


def _sql_text(text: bytes) -> bytes:
    # Between escaped backslashes each one starts an escape, so the commonest can be replaced without a call for each.
    parts = (part.replace(b"\\n", b"\n") for part in text.split(b"\\\\"))
    return b"\\".join(SQL_ESCAPE.sub(_sql_character, part) for part in parts)


def _sql_character(pair: re.Match[bytes]) -> bytes:
    return SQL_LETTERS.get(pair[1], pair[1])


def has_escaped_newlines(texts: list[bytes]) -> bool:
    """Whether some backslash stands for a line break, and every other could be an escape too."""
    return all(map(ONLY_SQL_ESCAPES.fullmatch, texts)) and any(map(ESCAPED_NEWLINE.search, texts))
