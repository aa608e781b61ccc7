"""Find a table's delimiter and header, from where the named columns appear."""

import re
from dataclasses import dataclass

from shardsmith.errors import UserError
from shardsmith.split import strings
from shardsmith.split.readers.blocks import Blocks
from shardsmith.split.readers.csv_record import BadQuote, Dialect, Unfinished
from shardsmith.split.readers.input_file import InputFile, matching

ROWS_SEARCHED = 30
SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t|]*(\r\n|\n|\r)', re.IGNORECASE)  # as Excel reads it


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    positions: list[int]  # of the wanted columns
    start: int  # the byte at which the records start


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    stop: int

    @property
    def filled(self) -> int:
        """Its width without the empty cells at its end."""
        return max((position + 1 for position, cell in enumerate(self.cells) if cell.strip()), default=0)


def find_layout(file: InputFile, blocks: Blocks) -> Layout:
    names = [column for column in file.columns if isinstance(column, str)]
    if file.header is None and not names:
        raise UserError(f"{file.path}: a column given by position needs `header: true` or `header: false`.")
    if file.header is False and (named := [column for column in file.wanted if isinstance(column, str)]):
        raise UserError(f"{file.path}: with `header: false`, give the column {named[0]!r} by its position from 0.")

    dialects, start = _candidates(file, blocks)
    tables = {dialect: _first_rows(blocks, start, dialect) for dialect in dialects}
    if names:
        dialect, header = _header_with(names, file, tables)
    else:
        dialect = _most_regular(tables)
        header = _first_row(tables[dialect])
    if header is None or (names and not all(matching(header.cells, name) for name in names)):
        if not strings.is_utf8(blocks.head[: header.stop if header else 0]):
            raise UserError(f"{file.path} is not UTF-8. Set `encoding` (such as cp1252, latin-1 or utf-16).")
        cells = header.cells if header else []
        missing = next(column for column in file.columns if not matching(cells, column))
        raise file.column_error(missing, cells, "is missing", ", or else `delimiter`, `quote` or the line of `header`")
    return Layout(
        dialect, len(header.cells), file.positions(header.cells), header.start if file.header is False else header.stop
    )


def _candidates(file: InputFile, blocks: Blocks) -> tuple[list[Dialect], int]:
    """The possible dialects, the likeliest first, and the byte from which to look for the header."""
    head = blocks.head
    # Spreadsheets that end records with CR still put LF inside cells, so the first line decides.
    newline = b"\r" if re.match(rb"[^\r\n]*\r(?!\r*\n)", head) and file.header is not False else blocks.newline
    quote = b"" if file.quote == "none" else (file.quote or '"').encode()
    delimiters = [b"\t", b",", b";", b"|"] if file.format == "tsv" else [b",", b"\t", b";", b"|"]
    start = 0
    if declared := SEPARATOR_LINE.match(head):
        delimiters, start = [declared[1]], declared.end()
    if file.delimiter:
        delimiters = [file.delimiter.encode()]
    if type(file.header) is int:
        start = len(head) - len(head.split(newline, file.header - 1)[-1])
    return [Dialect(delimiter, quote, newline) for delimiter in delimiters], start


def _first_rows(blocks: Blocks, start: int, dialect: Dialect) -> list[_Row]:
    rows: list[_Row] = []
    while start < len(blocks.head) and len(rows) < ROWS_SEARCHED:
        try:
            fields, stop = dialect.parse(blocks.head, start, is_last=True)
        except (BadQuote, Unfinished):
            break
        rows.append(_Row([field[:200].decode(errors="replace") for field in fields], start, stop))
        start = stop
    return rows


def _first_row(rows: list[_Row]) -> _Row | None:
    return next((row for row in rows if row.filled), None)


def _header_with(names: list[str], file: InputFile, tables: dict[Dialect, list[_Row]]) -> tuple[Dialect, _Row | None]:
    """The row that holds all the names; failing that, the row that looks most like a header."""
    found = []
    for rank, (dialect, rows) in enumerate(tables.items()):
        for number, row in enumerate(rows):
            if all(matching(row.cells, name) for name in names):
                above = [other for other in rows[:number] if other.filled]
                if not above or (file.header is None and _are_titles(above, rows[number - 1], row, rank)):
                    is_table = len(row.cells) > 1 and all(len(r.cells) == len(row.cells) for r in rows[number:][:2])
                    found.append(((not is_table, row.start, -len(row.cells), rank), dialect, row))
    if found:
        return min(found, key=lambda entry: entry[0])[1:]
    dialect = _most_regular(tables)
    return dialect, _first_row(tables[dialect])


def _are_titles(above: list[_Row], previous: _Row, header: _Row, rank: int) -> bool:
    """A row as wide as the header is no title: the name is then just a value in a table that lacks the column."""
    if header.filled == 1:
        return rank == 0 and not previous.filled and all(row.filled == 1 for row in above)
    return all(row.filled < header.filled for row in above)


def _most_regular(tables: dict[Dialect, list[_Row]]) -> Dialect:
    """The first dialect that gives every row the same several fields, or else the likeliest."""
    for dialect, rows in tables.items():
        widths = {len(row.cells) for row in rows if row.filled}
        if len(widths) == 1 and widths != {1}:
            return dialect
    return next(iter(tables))
