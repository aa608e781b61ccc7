"""JSON Lines: one record on each line."""

import json
import re
from collections.abc import Iterator
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.json_cells import JsonCells

OPEN_ARRAY = re.compile(rb"\s*\[\s*(\{|[\r\n])")
OPEN_OBJECT = re.compile(rb"\s*\{[ \t]*[\r\n]")


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        by_position = any(str(column)[0].isdecimal() for column in file.wanted)  # then each line is a list
        if OPEN_OBJECT.match(blocks.head) or (OPEN_ARRAY.match(blocks.head) and not by_position):
            raise UserError(f"{file.name} is JSON, but does not have a record on each line. Set `format: json`.")
        yield from read_lines(file, blocks)


def read_lines(file: InputFile, blocks: Blocks) -> Iterator[Records]:
    cells = JsonCells(file)
    blocks.enter_span(blocks.next_line)
    for block in blocks:
        if used := blocks.whole_lines(block):
            records = _parse(file, cells, block[:used].split(blocks.newline), blocks.line)
            blocks.consume(used)
            yield records
    cells.finish()


def _parse(file: InputFile, cells: JsonCells, lines: list[bytes], first_line: int) -> Records:
    is_filled = [bool(line) and not line.isspace() for line in lines]
    lines, numbers = list(compress(lines, is_filled)), first_line + np.flatnonzero(is_filled)
    if file.reading.records is not None:
        return cells.carefully(cells.unwrapped(_parse_carefully(file, lines, numbers)))
    records = cells.quickly(map(msgspec.json.decode, lines), numbers)
    return cells.carefully(_parse_carefully(file, lines, numbers)) if records is None else records


def _parse_carefully(file: InputFile, lines: list[bytes], numbers: np.ndarray) -> Iterator[tuple[int, Any]]:
    """Unlike msgspec, `json` takes NaN and lone surrogates, which do no harm under a key that is not wanted."""
    for number, line in zip(numbers.tolist(), lines, strict=True):
        try:
            yield number, json.loads(line.decode("utf-8-sig"))
        except UnicodeDecodeError:
            file.reject_bytes(number)
        except (ValueError, RecursionError) as error:
            file.reject(number, f"this is not JSON ({getattr(error, 'msg', error)})", "Mend it, check `format`")
