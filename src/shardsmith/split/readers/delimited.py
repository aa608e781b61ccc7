"""CSV and TSV."""

from collections.abc import Iterator

import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.texts import from_bytes
from shardsmith.split.readers import input_file
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.csv_block import parse_block
from shardsmith.split.readers.csv_header import Layout, find_layout
from shardsmith.split.readers.csv_record import BadQuote, Unfinished
from shardsmith.split.readers.input_file import InputFile, Records

QUOTE_CURE = "If quotes in this file are ordinary text, set `quote: none`"
ONE_COLUMN_CURE = "If the file has one column, set `delimiter` to a character that its texts lack"


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        if blocks.is_blank:
            return
        layout = find_layout(file, blocks)
        blocks.newline = layout.dialect.newline
        blocks.hint_if_too_long = f"A quote may be left open here. {QUOTE_CURE}"
        blocks.consume(layout.start)
        for block in blocks:
            batch, used = _parse_quickly(file, blocks, block, layout) or _parse_carefully(file, blocks, block, layout)
            blocks.consume(used)
            if used:
                yield batch


def _parse_quickly(file: InputFile, blocks: Blocks, block: bytes, layout: Layout) -> tuple[Records, int] | None:
    if len(block) > 4 * input_file.BLOCK_BYTES:  # the arrays of a huge record could take many times its size
        return None
    parsed = parse_block(block, layout.dialect, layout.width, layout.positions)
    if parsed is None:
        return None
    columns, starts, used = parsed
    if _quotes_are_in_doubt(file, layout):
        # Lines can only have been merged if quotes hide some of their delimiters or, in a single column, their ends.
        mark, each = (layout.dialect.delimiter, layout.width - 1) if layout.width > 1 else (layout.dialect.newline, 1)
        if block.count(mark, 0, used) != len(starts) * each:
            return None
    return file.records(columns, blocks.lines_at(starts)), used


def _parse_carefully(file: InputFile, blocks: Blocks, block: bytes, layout: Layout) -> tuple[Records, int]:
    """Take one record at a time, and name the line of each that is bad."""
    newline = layout.dialect.newline
    records, lines = [], []
    start, line = 0, blocks.line
    while start < min(len(block), input_file.BLOCK_BYTES):
        try:
            fields, stop = layout.dialect.parse(block, start, blocks.is_last)
        except Unfinished:
            break
        except BadQuote as fault:
            # Nothing tells where such a record ends. Going on from the next line cannot swallow a good one.
            stop = block.find(newline, fault.opened) + 1 or len(block)
            if stop == len(block) and not blocks.is_last:
                break
            file.reject(line + block.count(newline, start, fault.opened), fault.cause, QUOTE_CURE)
        else:
            if _is_record(file, block[start:stop], fields, line, layout):
                records.append(fields)
                lines.append(line)
        line += block.count(newline, start, stop)
        start = stop
    texts = [[b"" if position is None else fields[position] for fields in records] for position in layout.positions]
    return file.records([Cells.of_fields(from_bytes(column)) for column in texts], np.array(lines, np.int64)), start


def _is_record(file: InputFile, raw: bytes, fields: list[bytes], line: int, layout: Layout) -> bool:
    if _quotes_are_in_doubt(file, layout) and _could_be_several(raw, layout):
        raise file.error(
            line,
            "a quote opens here and closes on a later line, yet each of those lines looks like a record. "
            f"{QUOTE_CURE}; if they enclose fields, set `quote: '\"'`.",
        )
    if len(fields) != layout.width:
        if any(field.strip() for field in fields):
            cause = f"the record has {len(fields)} fields where {layout.width} are expected"
            file.reject(line, cause, ONE_COLUMN_CURE if layout.width == 1 else "Mend it, check `delimiter` and `quote`")
        return False
    try:
        for position in layout.positions:
            if position is not None:
                fields[position].decode()
    except UnicodeDecodeError:
        file.reject_bytes(line)
        return False
    return True


def _quotes_are_in_doubt(file: InputFile, layout: Layout) -> bool:
    """Files with tabs or bars often quote nothing, and two stray quotes would pass for a field of several lines."""
    return file.reading.quote is None and layout.dialect.delimiter in b"\t|"


def _could_be_several(raw: bytes, layout: Layout) -> bool:
    lines = [line for line in raw.split(layout.dialect.newline) if line.strip(b"\r")]
    return len(lines) > 1 and all(line.count(layout.dialect.delimiter) == layout.width - 1 for line in lines)
