"""JSON Lines: one record on each line."""

import io
import json
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import orjson

from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import Batch, InputFile
from shardsmith.split.readers.json_cells import JsonCells


def read(file: InputFile) -> Iterator[Batch]:
    with open_blocks(file) as blocks:
        yield from read_lines(file, blocks)


def read_lines(file: InputFile, blocks: Blocks) -> Iterator[Batch]:
    cells = JsonCells(file)
    for block in blocks:
        used = len(block) if blocks.is_last else block.rfind(b"\n") + 1
        if not used:
            continue
        lines = io.BytesIO(block[:used]).readlines()
        batch = cells.quickly(map(orjson.loads, filterfalse(bytes.isspace, lines)))
        batch = batch or cells.carefully(_parse_carefully(file, lines, blocks.line))
        blocks.consume(used)
        yield batch
    cells.finish()


def _parse_carefully(file: InputFile, lines: list[bytes], first_line: int) -> Iterator[tuple[int, Any]]:
    """Unlike orjson, `json` takes NaN and lone surrogates, which do no harm under a key that is not wanted."""
    for number, line in enumerate(lines, first_line):
        if line.isspace():
            continue
        try:
            yield number, json.loads(line.decode("utf-8-sig"))
        except UnicodeDecodeError:
            file.reject_bytes(number)
        except (ValueError, RecursionError) as error:
            file.reject(number, f"this is not JSON ({getattr(error, 'msg', error)})", "Mend it, check `format`")
