"""Find a table's delimiter and header, from where the named columns appear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from shardsmith.core.errors import UserError
from shardsmith.split import strings
from shardsmith.split.readers.blocks import HEAD_BYTES, Blocks
from shardsmith.split.readers.csv_escapes import SQL_CURE, SQL_NULL, has_escaped_newlines
from shardsmith.split.readers.csv_record import BadQuote, Dialect, Unfinished
from shardsmith.split.readers.input_file import MAX_RECORD_BYTES, InputFile, matching

ROWS_SEARCHED = 30
ROWS_SEARCHED_FOR_ESCAPES = 300
NAME_BYTES = 500  # no longer cell is a name
NEEDS_QUOTES = re.compile(rb'["\t\n]')
SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t|]*(\r\n|\n|\r)', re.IGNORECASE)  # as Excel reads it


@dataclass(frozen=True)
class TableShape:
    dialect: Dialect
    width: int
    positions: list[int | None]  # of the wanted columns
    start: int  # the byte at which the records start
    has_sql_nulls: bool = False  # `escape` is unset, and the first rows have `\N` as a whole field


@dataclass(frozen=True)
class _Row:
    fields: list[bytes]
    start: int
    stop: int
    has_enclosed_field: bool

    @cached_property
    def cells(self) -> list[str]:
        return [field[:NAME_BYTES].decode(errors="replace") for field in self.fields]

    @property
    def filled(self) -> int:
        """Its width without the empty cells at its end."""
        return max((position + 1 for position, cell in enumerate(self.cells) if cell.strip()), default=0)

    def holds(self, names: list[str]) -> bool:
        return all(matching(self.cells, name) for name in names)


def find_shape(file: InputFile, blocks: Blocks) -> TableShape:
    needed = list(file.reading.columns) or [cell.column for cell in file.reading.cells if not cell.optional]
    names = [column for column in needed if isinstance(column, str)]
    if file.reading.header is None and needed and not names:
        raise UserError(f"{file.name}: a column given by position needs `header: true` or `header: false`.")
    if file.reading.header is False and (named := [column for column in file.wanted if isinstance(column, str)]):
        raise UserError(f"{file.name}: with `header: false`, give the column {named[0]!r} by its position from 0.")

    dialects, start = _candidates(file, blocks)
    dialect = dialects[0]
    header = next(_rows(blocks, start, dialect), None)
    if not (names and header and header.filled > 1 and header.holds(names)):  # else the usual case: no need to search
        tables = {dialect: list(islice(_rows(blocks, start, dialect), ROWS_SEARCHED)) for dialect in dialects}
        if file.reading.header is False:
            _refuse_punctuation(file, tables)
        dialect, header = _header_with(names, file, tables) or _most_regular(tables)
    if header is not None:
        dialect, header = _as_typed(file, blocks, dialect, header)
    if header is None or not header.holds(names):
        if not strings.is_utf8(blocks.head[: header.stop if header else 0]):
            raise UserError(f"{file.name} is not UTF-8. Set `encoding` (such as cp1252, latin-1 or utf-16).")
        cells = header.cells if header else []
        missing = next(
            (place for place, column in enumerate(file.wanted) if column in needed and not matching(cells, column)), 0
        )
        raise file.column_error(missing, cells, "is missing", ", or else `delimiter`, `quote` or the line of `header`")
    start = start if file.reading.header is False else header.stop
    shape = TableShape(dialect, len(header.cells), file.positions(header.cells), start)
    if file.reading.escape is not None or b"\\" not in blocks.head:
        return shape
    rows = list(islice(_rows(blocks, start, dialect), ROWS_SEARCHED_FOR_ESCAPES))
    if file.is_at_start:
        _refuse_sql_export(file, rows, shape)
    with_nulls = (blocks.head[row.start : row.stop] for row in rows if SQL_NULL in row.fields)
    return replace(shape, has_sql_nulls=any(map(dialect.has_sql_null, with_nulls)))


def _as_typed(file: InputFile, blocks: Blocks, dialect: Dialect, header: _Row) -> tuple[Dialect, _Row]:
    """People type a space after each comma. Only if the header has them too are they not part of the texts."""
    if file.reading.header is False or dialect.delimiter in b"\t " or len(header.fields) < 2:
        return dialect, header
    if not all(field.startswith(b" ") for field in header.fields[1:]):
        return dialect, header
    rows = [row for row in islice(_rows(blocks, header.stop, dialect), ROWS_SEARCHED) if row.filled > 1]
    # A field in quotes reads the same either way.
    rows = [row for row in rows if dialect.delimiter + b'"' not in blocks.head[row.start : row.stop]]
    if rows and sum(row.fields[1].startswith(b" ") for row in rows) <= len(rows) / 2:
        return dialect, header
    spaced = replace(dialect, is_spaced=True)
    return spaced, next(_rows(blocks, header.start, spaced))


def _refuse_sql_export(file: InputFile, rows: list[_Row], shape: TableShape) -> None:
    """Read as CSV, its `\\n` would stay two characters. Valid CSV has backslashes too, so it takes more to tell."""
    dialect = shape.dialect
    for row, following in pairwise(rows):
        if row.fields[-1].endswith(b"\\") and following.filled and len(following.fields) != shape.width:
            raise UserError(f"{file.name} has a record that seems to go on after a backslash. {SQL_CURE}.")
    positions = [at for at in shape.positions[: len(file.reading.columns)] if at is not None]
    texts = [row.fields[at] for row in rows if len(row.fields) == shape.width for at in positions]
    texts = [text for text in texts if b"\\" in text and text != SQL_NULL]
    # A text that is one quotation looks enclosed too, so it takes most rows, or a field that needs its quotes.
    enclosing = [row for row in rows if row.has_enclosed_field]
    needs_quotes = any(NEEDS_QUOTES.search(field) for row in enclosing for field in row.fields)
    has_quoting = needs_quotes or len(enclosing) > len(rows) / 2
    if dialect.delimiter == b"\t" and not has_quoting and has_escaped_newlines(texts):
        raise UserError(f"{file.name} seems to have \\n in its texts for a line break. {SQL_CURE}.")


def _encloses_fields(blocks: Blocks, start: int, dialect: Dialect) -> bool:
    """Whether most of the first rows have a field in quotes. A null is never in quotes, and so says nothing."""
    rows = list(islice(_rows(blocks, start, dialect), ROWS_SEARCHED))
    enclosing = sum(row.has_enclosed_field for row in rows)
    return enclosing > sum(not row.has_enclosed_field and SQL_NULL not in row.fields for row in rows)


def _candidates(file: InputFile, blocks: Blocks) -> tuple[list[Dialect], int]:
    """The possible dialects, the likeliest first, and the byte from which to look for the header."""
    head = blocks.head
    # Spreadsheets that end records with CR still put LF inside cells, so the first line decides.
    newline = b"\r" if re.match(rb"[^\r\n]*\r(?!\r*\n)", head) and file.reading.header is not False else blocks.newline
    quote = b"" if file.reading.quote == "none" else (file.reading.quote or '"').encode()
    delimiters = [b"\t", b",", b";", b"|"] if file.format == "tsv" else [b",", b"\t", b";", b"|"]
    start = 0
    if declared := SEPARATOR_LINE.match(head):
        delimiters, start = [declared[1]], declared.end()
    if file.reading.delimiter:
        delimiters = [file.reading.delimiter.encode()]
    if type(file.reading.header) is int:
        start = len(head) - len(head.split(newline, file.reading.header - 1)[-1])
    dialects = [Dialect(delimiter, quote, newline, file.reading.escape or "none") for delimiter in delimiters]
    if file.reading.escape == "sql" and file.reading.quote is None:  # Postgres encloses no field; MySQL, only if asked
        dialects = [
            dialect if _encloses_fields(blocks, start, dialect) else replace(dialect, quote=b"") for dialect in dialects
        ]
    return dialects, start


def _rows(blocks: Blocks, start: int, dialect: Dialect) -> Iterator[_Row]:
    """The rows in the file's head, and the first row however long it is."""
    head, first = blocks.peek(HEAD_BYTES), start
    masked = dialect.masked(head)
    while start < len(head):
        try:
            try:
                fields, stop = dialect.parse(head, masked, start, blocks.is_last)
            except BadQuote:  # it is reported when the records are read
                fields, stop = replace(dialect, quote=b"").parse(head, masked, start, is_last=True)
        except Unfinished:
            if start > first or len(head) > MAX_RECORD_BYTES:
                return
            head = blocks.peek(2 * len(head))
            masked = dialect.masked(head)
        else:
            has_enclosed_field = head.count(b'"', start, stop) > sum(field.count(b'"') for field in fields)
            yield _Row(fields, start, stop, has_enclosed_field)
            start = stop


def _header_with(names: list[str], file: InputFile, tables: dict[Dialect, list[_Row]]) -> tuple[Dialect, _Row] | None:
    """The row that holds all the names and has only titles above it. Of several, the likeliest."""
    found = []
    for rank, (dialect, rows) in enumerate(tables.items()):
        for number, row in enumerate(rows):
            if not (names and row.holds(names)):
                continue
            above = [other for other in rows[:number] if other.filled]
            if not above or (file.reading.header is None and _are_titles(above, rows[number - 1], row, rank)):
                is_table = len(row.cells) > 1 and all(len(below.cells) == len(row.cells) for below in rows[number:][:2])
                found.append(((not is_table, row.start, -len(row.cells), rank), dialect, row))
    if not found:
        return None
    _, dialect, header = min(found, key=lambda entry: entry[0])
    # If an earlier row holds the names too, only an empty row shows that what lies between is titles and not records.
    follows_text = any(row.stop == header.start and row.filled for row in tables[dialect])
    if follows_text and any(row.start < header.start for _, _, row in found):
        raise UserError(f"{file.name}: two rows could be the header. Set `header` to its line number, or `delimiter`.")
    return dialect, header


def _are_titles(above: list[_Row], previous: _Row, header: _Row, rank: int) -> bool:
    """A row as wide as the header is no title: the name is then just a value in a table that lacks the column."""
    if header.filled == 1:
        return rank == 0 and not previous.filled and all(row.filled == 1 for row in above)
    return all(row.filled < header.filled for row in above)


def _most_regular(tables: dict[Dialect, list[_Row]]) -> tuple[Dialect, _Row | None]:
    """The first dialect that gives most rows the same several fields, or else the likeliest; and its first row."""
    dialect = next(filter(lambda dialect: _is_regular(tables[dialect]), tables), next(iter(tables)))
    rows = tables[dialect]
    return dialect, next((row for row in rows if row.filled), rows[0] if rows else None)


def _refuse_punctuation(file: InputFile, tables: dict[Dialect, list[_Row]]) -> None:
    """With no header to go by, the comma of "Yes, please" could pass for a delimiter, and cut every text short."""
    regular = [dialect for dialect, rows in tables.items() if _is_regular(rows)]
    if regular in ([], list(tables)[:1]):
        return
    if all(cell.startswith(" ") for row in tables[regular[0]] for cell in row.cells[1:]):
        raise UserError(
            f"{file.name}: {regular[0].delimiter.decode()!r} may separate its fields, or be part of its texts. "
            "Set `delimiter`; for a file of one column, to a character that its texts lack, such as `tab`."
        )


def _is_regular(rows: list[_Row]) -> bool:
    widths = [len(row.cells) for row in rows if row.filled or len(row.cells) > 1]
    return bool(widths) and widths[0] > 1 and widths.count(widths[0]) > len(widths) / 2
