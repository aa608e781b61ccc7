"""Guess where a record starts in the middle of a table, whose fields may hold line breaks."""

import re

from shardsmith.split.readers.csv_header import TableShape
from shardsmith.split.readers.csv_record import Dialect

LINES_TRIED = 20


def guess_start(shape: TableShape, has_quotes: bool, data: bytes, place: int, is_all: bool) -> int | None:
    """A `Guess`, once given the table's shape and whether its head has a quote."""
    dialect = shape.dialect
    data = dialect.masked(data)
    start = place - 1
    is_quoted = _is_quoted(dialect, data, start)
    if is_quoted is None:
        # No quote tells. Either few fields are quoted, or all of this lies in one that is.
        lines = data[start:].split(dialect.newline, LINES_TRIED)[1:-1]
        look_like_records = lines and all(line.count(dialect.delimiter) == shape.width - 1 > 0 for line in lines)
        if has_quotes and not look_like_records and not is_all:
            return None
        return data.find(dialect.newline, start) + 1 or None
    while (end := data.find(dialect.newline, start)) >= 0:
        is_quoted ^= data.count(dialect.quote, start, end) % 2 == 1
        if not is_quoted:
            return end + 1
        start = end + 1
    return None


def _is_quoted(dialect: Dialect, data: bytes, place: int) -> bool | None:
    """Whether the byte at `place` follows an open quote, counting back from the first quote whose role is plain.

    Inside a field quotes come in pairs, so a lone one opens a field if text follows it, and closes one if text
    precedes it. If both do, this file has quotes as ordinary text, and counting them says nothing.
    """
    if not dialect.quote:
        return False
    edges = dialect.delimiter + b"\r\n" + b" " * dialect.is_spaced
    for lone in re.compile(b"Q(?<=[^Q]Q)(?=[^Q])".replace(b"Q", re.escape(dialect.quote))).finditer(data, place):
        closes, opens = data[lone.start() - 1] not in edges, data[lone.end()] not in edges
        if closes and opens:
            return None
        if closes or opens:
            return closes ^ (data.count(dialect.quote, place, lone.start()) % 2 == 1)
    return None
