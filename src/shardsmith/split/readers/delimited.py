"""CSV and TSV."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_bytes
from shardsmith.split.readers import input_file
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.csv_block import parse_block
from shardsmith.split.readers.csv_escapes import SQL_CURE, SQL_END, SQL_NULL, unescaped
from shardsmith.split.readers.csv_guess import guess_start
from shardsmith.split.readers.csv_header import TableShape, find_shape
from shardsmith.split.readers.csv_record import BadQuote, Unfinished
from shardsmith.split.readers.input_file import InputFile, Records

QUOTE_CURE = "If quotes in this file are ordinary text, set `quote: none`"
ESCAPE_CURE = "If a backslash escapes a quote in this file, set `escape: quotes` (`escape: sql` for a MySQL export)"
ONE_COLUMN_CURE = "If the file has one column, set `delimiter` to a character that its texts lack"

Parsed = tuple[list[Ragged], np.ndarray]  # the wanted columns of the records that were consumed, and the line of each


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        if blocks.is_blank:
            return
        shape = find_shape(file, blocks)
        dialect = shape.dialect
        blocks.newline = dialect.newline
        blocks.hint_if_too_long = f"A quote may be left open here. {QUOTE_CURE}"
        blocks.consume(shape.start)
        blocks.enter_span(partial(guess_start, shape, dialect.quote in blocks.head))
        for block in blocks:
            parsed = _parse_quickly(file, blocks, block, shape) or _parse_carefully(file, blocks, block, shape)
            columns, lines = parsed
            if shape.has_sql_nulls:
                _refuse_backslashes(file, columns[: len(file.reading.columns)], lines)
            if dialect.escape != "none":
                columns = [unescaped(column, dialect.escape, dialect.quote) for column in columns]
            yield file.records([Cells.of_fields(column) for column in columns], lines)


def _parse_quickly(file: InputFile, blocks: Blocks, block: bytes, shape: TableShape) -> Parsed | None:
    dialect = shape.dialect
    # The arrays of a huge record could take many times its size.
    if len(block) > 4 * input_file.BLOCK_BYTES or dialect.is_spaced:
        return None
    if dialect.escape == "sql" and SQL_END in block:
        return None
    parsed = parse_block(block[: blocks.room], dialect, shape.width, shape.positions)
    if parsed is None:
        return None
    columns, starts, used = parsed
    if _quotes_are_in_doubt(file, shape):
        # Lines can only have been merged if quotes hide some of their delimiters or, in a single column, their ends.
        mark, each = (dialect.delimiter, shape.width - 1) if shape.width > 1 else (dialect.newline, 1)
        if block.count(mark, 0, used) != len(starts) * each:
            return None
    if _refuses_nulls(file) and any(map(_has_sql_null, columns[: len(file.reading.columns)])):
        return None
    return columns, blocks.consume_records(used, starts)


def _refuse_backslashes(file: InputFile, texts: list[Ragged], lines: np.ndarray) -> None:
    """In a table with SQL's nulls, a backslash is most likely an escape, however late the first one comes."""
    places = ((column, np.flatnonzero(column.values == ord("\\"))) for column in texts)
    rows = [np.searchsorted(column.offsets, found[0], "right") - 1 for column, found in places if len(found)]
    if rows:
        cause = "the text has a backslash, and the file has \\N as a whole field"
        raise file.error(int(lines[min(rows)]), f"{cause}. {SQL_CURE}.")


def _refuses_nulls(file: InputFile) -> bool:
    """A MySQL export also escapes quotes, and so may have been given the wrong `escape`."""
    return file.reading.escape in (None, "quotes")


def _has_sql_null(column: Ragged) -> bool:
    starts = column.offsets[:-1][column.lengths == len(SQL_NULL)]
    return bool(((column.values[starts] == SQL_NULL[0]) & (column.values[starts + 1] == SQL_NULL[1])).any())


def _parse_carefully(file: InputFile, blocks: Blocks, block: bytes, shape: TableShape) -> Parsed:
    """Take one record at a time, and name the line of each that is bad."""
    dialect, newline = shape.dialect, shape.dialect.newline
    masked = dialect.masked(block)
    records, lines = [], []
    start, line = 0, blocks.line
    while start < min(len(block), input_file.BLOCK_BYTES, blocks.room):
        try:
            fields, stop = dialect.parse(block, masked, start, blocks.is_last)
            if _is_record(file, block[start:stop], fields, line, shape):
                records.append(fields)
                lines.append(line)
        except Unfinished:
            break
        except BadQuote as fault:
            # Nothing tells where such a record ends. Going on from the next line cannot swallow a good one.
            stop = block.find(newline, fault.opened) + 1 or len(block)
            if stop == len(block) and not blocks.is_last:
                break
            is_escaped = file.reading.escape is None and b"\\" + dialect.quote in block[fault.opened : fault.seen]
            cure = ESCAPE_CURE if is_escaped else QUOTE_CURE
            file.reject(line + block.count(newline, start, fault.opened), fault.cause, cure)
        except UserError:
            if start:  # the records above it are checked first, wherever a block ends
                break
            raise
        line += block.count(newline, start, stop)
        start = stop
    columns = [[b"" if position is None else fields[position] for fields in records] for position in shape.positions]
    blocks.consume(start, line - blocks.line)
    return list(map(from_bytes, columns)), np.array(lines, np.int64)


def _is_record(file: InputFile, raw: bytes, fields: list[bytes], line: int, shape: TableShape) -> bool:
    dialect = shape.dialect
    if _quotes_are_in_doubt(file, shape) and _could_be_several(dialect.masked(raw), shape):
        raise file.error(
            line,
            "a quote opens here and closes on a later line, yet each of those lines looks like a record. "
            f"{QUOTE_CURE}; if they enclose fields, set `quote: '\"'`.",
        )
    if dialect.escape == "sql" and fields == [SQL_END]:
        return False
    if len(fields) != shape.width:
        if any(field.strip() for field in fields):
            cause = f"the record has {len(fields)} fields where {shape.width} are expected"
            file.reject(line, cause, _width_cure(file, fields, shape))
        return False
    wanted = [b"" if position is None else fields[position] for position in shape.positions]
    if _refuses_nulls(file) and SQL_NULL in wanted[: len(file.reading.columns)] and dialect.has_sql_null(raw):
        raise file.error(line, f"the text is \\N, which stands for a null in SQL. {SQL_CURE}.")
    try:
        for field in wanted:
            field.decode()
    except UnicodeDecodeError:
        file.reject_bytes(line)
        return False
    return True


def _width_cure(file: InputFile, fields: list[bytes], shape: TableShape) -> str:
    if file.reading.escape is None and any(field.endswith(b"\\") for field in fields):
        return "If a backslash escapes the character after it, as in a MySQL export, set `escape: sql`"
    return ONE_COLUMN_CURE if shape.width == 1 else "Mend it, check `delimiter` and `quote`"


def _quotes_are_in_doubt(file: InputFile, shape: TableShape) -> bool:
    """Files with tabs or bars often quote nothing, and two stray quotes would pass for a field of several lines."""
    return file.reading.quote is None and shape.dialect.delimiter in b"\t|"


def _could_be_several(raw: bytes, shape: TableShape) -> bool:
    lines = [line for line in raw.split(shape.dialect.newline) if line.strip(b"\r")]
    return len(lines) > 1 and all(line.count(shape.dialect.delimiter) == shape.width - 1 for line in lines)
