"""`.json` files: an array of records, or records one after another. Neither has to fit in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.json_cells import JsonCells
from shardsmith.split.readers.json_lines import read_lines

OBJECT_ON_ONE_LINE = re.compile(rb"\s*\{[^\n]*\}[ \t\r]*\n")
BETWEEN_OBJECTS = re.compile(rb'(\}\s*,)\s*\{\s*"')
SPACE = re.compile(r"[ \t\r\n]*")
LONGEST_WORD = len("-Infinity")  # a fault this near the end of a block may be just a value cut short


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        if OBJECT_ON_ONE_LINE.match(blocks.head):  # many corpora call JSON Lines `.json`
            yield from read_lines(file, blocks)
            return
        in_array = blocks.head.lstrip().startswith(b"[")
        if in_array:
            blocks.consume(blocks.head.index(b"[") + 1)
        cells = JsonCells(file)
        parser = _Parser(file, blocks, in_array)
        for block in blocks:
            parsed = _parse_quickly(blocks, block, cells) if parser.in_array else None
            if parsed is None:
                records, used = parser.parse(block)
                parsed = cells.carefully(records), used
            blocks.consume(parsed[1])
            if parsed[1]:
                yield parsed[0]
        if parser.in_array:
            raise file.error(blocks.line, "the file ends inside its array. If it is cut short, copy it again.")
        cells.finish()


def _parse_quickly(blocks: Blocks, block: bytes, cells: JsonCells) -> tuple[Records, int] | None:
    """Guess where the last whole record ends. After a wrong guess, what precedes it is not valid JSON."""
    end = block.rfind(b"}")
    while end >= 0 and not (between := BETWEEN_OBJECTS.match(block, end)):
        end = block.rfind(b"}", 0, end)
    if end < 0 or between is None:
        return None
    try:
        records = msgspec.json.decode(b"[%b]" % block[: end + 1], type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return None
    starts, stop = [], 0
    for record in records:
        starts.append(block.index(memoryview(record)[0], stop))  # only spaces and a comma lie before it
        stop = starts[-1] + len(record)
    batch = cells.quickly(map(msgspec.json.decode, records), blocks.lines_at(np.array(starts)))
    return None if batch is None else (batch, between.end(1))


class _Parser:
    def __init__(self, file: InputFile, blocks: Blocks, in_array: bool) -> None:
        self.in_array = in_array
        self._closed = False
        self._file = file
        self._blocks = blocks

    def parse(self, block: bytes) -> tuple[list[tuple[int, Any]], int]:
        """The whole records in the block, each with its line, and how many bytes they take."""
        text = block.decode(errors="surrogateescape")
        decode = json.JSONDecoder().raw_decode
        records = []
        start, line, counted = _skip_space(text, 0), self._blocks.line, 0
        while start < len(text):
            line, counted = line + text.count("\n", counted, start), start
            if self._closed:
                raise self._file.error(line, "text follows the array. For a record a line, set `format: jsonl`.")
            if self.in_array and text[start] == "]":
                self.in_array, self._closed = False, True
                start = _skip_space(text, start + 1)
                continue
            try:
                record, stop = decode(text, start)
                stop = _skip_space(text, stop)
                if (self.in_array and text[stop : stop + 1] not in (",", "]")) or (
                    stop == len(text) and not self._blocks.is_last
                ):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, stop)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos >= len(text) - LONGEST_WORD
                if cut_short and not self._blocks.is_last:
                    break
                # Nothing tells where the next record starts, so this cannot be skipped.
                message = f"this is not JSON ({error.msg}). Mend it, or check `format`."
                raise self._file.error(self._blocks.line + error.lineno - 1, message) from None
            except (ValueError, RecursionError) as error:
                raise self._file.error(line, f"this record cannot be read ({error}). Mend it.") from None
            records.append((line, record))
            start = _skip_space(text, stop + (self.in_array and text[stop] == ","))
        return records, len(block) - len(text[start:].encode(errors="surrogateescape"))


def _skip_space(text: str, start: int) -> int:
    space = SPACE.match(text, start)
    return space.end() if space else start
