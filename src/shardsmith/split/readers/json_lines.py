"""JSON Lines: one record on each line."""

import io
import json
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import msgspec
import numpy as np

from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.json_cells import JsonCells


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        yield from read_lines(file, blocks)


def read_lines(file: InputFile, blocks: Blocks) -> Iterator[Records]:
    cells = JsonCells(file)
    for block in blocks:
        used = len(block) if blocks.is_last else block.rfind(b"\n") + 1
        if not used:
            continue
        lines = io.BytesIO(block[:used]).readlines()
        numbers = blocks.line + np.flatnonzero(~np.fromiter(map(bytes.isspace, lines), bool, len(lines)))
        batch = cells.quickly(map(msgspec.json.decode, filterfalse(bytes.isspace, lines)), numbers)
        if batch is None:
            batch = cells.carefully(_parse_carefully(file, lines, blocks.line))
        blocks.consume(used)
        yield batch
    cells.finish()


def _parse_carefully(file: InputFile, lines: list[bytes], first_line: int) -> Iterator[tuple[int, Any]]:
    """Unlike msgspec, `json` takes NaN and lone surrogates, which do no harm under a key that is not wanted."""
    for number, line in enumerate(lines, first_line):
        if line.isspace():
            continue
        try:
            yield number, json.loads(line.decode("utf-8-sig"))
        except UnicodeDecodeError:
            file.reject_bytes(number)
        except (ValueError, RecursionError) as error:
            file.reject(number, f"this is not JSON ({getattr(error, 'msg', error)})", "Mend it, check `format`")
