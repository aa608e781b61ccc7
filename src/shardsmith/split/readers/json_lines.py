"""JSON Lines: one record on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.split.readers.blocks import Blocks, line_bounds, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.json_cells import JsonCells

OPEN_ARRAY = re.compile(rb"\s*\[\s*(\{|[\r\n])")
TWO_LISTS = re.compile(rb"\s*\[.*\]\s*[\r\n]\[")
OPEN_OBJECT = re.compile(rb"\s*\{[ \t]*[\r\n]")


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        by_position = any(str(column)[0].isdecimal() for column in file.wanted)
        has_a_list_a_line = by_position or TWO_LISTS.match(blocks.head)
        if OPEN_OBJECT.match(blocks.head) or (OPEN_ARRAY.match(blocks.head) and not has_a_list_a_line):
            raise UserError(f"{file.name} is JSON, but does not have a record on each line. Set `format: json`.")
        yield from read_lines(file, blocks)


def read_lines(file: InputFile, blocks: Blocks) -> Iterator[Records]:
    cells = JsonCells(file)
    blocks.enter_span(blocks.next_line)
    for block in blocks:
        text = block[: blocks.whole_lines(block)]
        records = _parse_quickly(cells, blocks, text) if text and file.reading.records is None else None
        if records is None:
            parsed = _parse_carefully(file, text.split(blocks.newline), blocks.line)
            records = cells.carefully(parsed if file.reading.records is None else cells.unwrapped(parsed))
            blocks.consume(len(text))
        yield records
    cells.finish()


def _parse_quickly(cells: JsonCells, blocks: Blocks, text: bytes) -> Records | None:
    """Decode all lines at once, if each is empty or runs from `{` to `}`.

    The decoder takes any white space between records. But `}` before `{` is never valid inside one, so no record
    spans two of these lines; and if there are as many records as lines, no line holds two.
    """
    data = np.frombuffer(text, np.uint8)
    starts, stops = line_bounds(data, blocks.newline)
    filled = np.flatnonzero(stops > starts)
    if (data[starts[filled]] != ord("{")).any() or (data[stops[filled] - 1] != ord("}")).any():
        return None
    columns = cells.quickly(text, len(filled))
    if columns is None:
        return None
    records = cells.file.records(columns, blocks.line + filled)
    blocks.consume(len(text), len(starts))
    return records


def _parse_carefully(file: InputFile, lines: list[bytes], first_line: int) -> Iterator[tuple[int, Any]]:
    """Unlike msgspec, `json` takes NaN and lone surrogates, which do no harm under a key that is not wanted."""
    for number, line in enumerate(lines, first_line):
        if not line or line.isspace():
            continue
        try:
            yield number, json.loads(line.decode("utf-8-sig"))
        except UnicodeDecodeError:
            file.reject_bytes(number)
        except (ValueError, RecursionError) as error:
            file.reject(number, f"this is not JSON ({getattr(error, 'msg', error)})", "Mend it, check `format`")
