"""Parse a block of regular CSV with array operations, or decline.

Regular means that every quote opens a field, closes one or is doubled inside one, and that every record has the
header's width. Then a byte is inside a field's quotes exactly if an odd number of quotes precede it, so only the
short stretches between quoted fields have to be searched for delimiters.
"""

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.split import strings
from shardsmith.split.readers.csv_record import Dialect

CR, LF = b"\r\n"


def parse_block(
    block: bytes, dialect: Dialect, width: int, positions: list[int | None]
) -> tuple[list[Ragged], np.ndarray, int] | None:
    """The wanted columns of the whole records in the block, where each starts, and how many bytes they take."""
    text, data = np.frombuffer(block, np.uint8), np.frombuffer(dialect.masked(block), np.uint8)
    quotes = (
        np.flatnonzero(data == dialect.quote[0]) if dialect.quote and dialect.quote in block else np.empty(0, np.int64)
    )
    stops = _field_stops(data, quotes, dialect)
    record_ends = np.flatnonzero(data[stops] == dialect.newline[0])
    if not len(record_ends):
        return None
    stops = stops[: record_ends[-1] + 1]
    used = int(stops[-1]) + 1
    quotes = quotes[: np.searchsorted(quotes, used)]
    if not (_quotes_are_regular(data, quotes, dialect) and strings.is_utf8(text[:used])):
        return None

    starts = np.concatenate([[0], stops[:-1] + 1])
    for _ in range(2 if b"\r" in block else 0):  # as many CRs as `Dialect` allows before LF
        stops[record_ends] -= (data[stops[record_ends] - 1] == CR) & (stops[record_ends] > starts[record_ends])
    widths = np.diff(record_ends, prepend=-1)
    if (irregular := record_ends[widths != width]).size:
        if (widths[widths != width] > 1).any() or (stops[irregular] > starts[irregular]).any():
            return None
        starts, stops = np.delete(starts, irregular), np.delete(stops, irregular)  # blank lines
    absent = Ragged.from_lengths(text[:0], np.zeros(len(starts) // width))
    columns = [absent if at is None else _cells(text, quotes, starts[at::width], stops[at::width]) for at in positions]
    return columns, starts[::width], used


def _field_stops(data: np.ndarray, quotes: np.ndarray, dialect: Dialect) -> np.ndarray:
    """Where the delimiters and newlines outside quotes are."""
    if not len(quotes):
        return np.flatnonzero((data == dialect.delimiter[0]) | (data == dialect.newline[0]))
    edges = np.concatenate([[0], quotes, [len(data)]])
    starts, stops = edges[:-1:2], edges[1::2]
    outside = strings.cut(data, starts, stops)
    found = np.flatnonzero((outside.values == dialect.delimiter[0]) | (outside.values == dialect.newline[0]))
    found_in_stretch = np.diff(np.searchsorted(found, outside.offsets))
    return found + np.repeat(starts - outside.offsets[:-1], found_in_stretch)


def _quotes_are_regular(data: np.ndarray, quotes: np.ndarray, dialect: Dialect) -> bool:
    is_edge = np.zeros(256, bool)
    is_edge[list(dialect.delimiter + dialect.newline + dialect.quote)] = True
    opening, closing = quotes[::2], quotes[1::2]
    before_crlf = (data[closing + 1] == CR) & (data.take(closing + 2, mode="clip") == LF)
    return bool(
        (is_edge[data[opening - 1]] | (opening == 0)).all() and (is_edge[data[closing + 1]] | before_crlf).all()
    )


def _cells(data: np.ndarray, quotes: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Ragged:
    """One column's fields, without their enclosing quotes and without the first of each doubled quote."""
    if not (len(quotes) and len(starts)):
        return strings.cut(data, starts, stops)
    quoted = data[starts] == data[quotes[0]]
    starts, stops = starts + quoted, stops - quoted
    closing = quotes[1:-1:2]
    doubled = closing[closing + 1 == quotes[2::2]]
    cell = np.searchsorted(starts, doubled, side="right") - 1
    in_column = (cell >= 0) & (doubled < stops[cell])
    doubled, cell = doubled[in_column], cell[in_column]
    pieces = strings.cut(data, np.insert(starts, cell + 1, doubled + 1), np.insert(stops, cell, doubled))
    return Ragged.from_lengths(pieces.values, stops - starts - np.bincount(cell, minlength=len(starts)))
