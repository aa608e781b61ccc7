"""`.json` files: an array of records, which may lie under a key, or records one after another.

None of these has to fit in memory.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records, listed, matching
from shardsmith.split.readers.json_cells import JsonCells
from shardsmith.split.readers.json_lines import read_lines

OBJECT_ON_ONE_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]")
BETWEEN_OBJECTS = re.compile(rb'(\}\s*,)\s*\{\s*"')
GAP = re.compile(rb"[\s,]*")
SPACE = re.compile(r"[ \t\r\n]*")
LONGEST_WORD = len("-Infinity")  # a fault this near the end of a block may be just a value cut short
KEY_BYTES = 256  # enough for most keys, and for the small values beside an array of records


def read(file: InputFile) -> Iterator[Records]:
    with open_blocks(file) as blocks:
        if OBJECT_ON_ONE_LINE.match(blocks.head):  # many corpora call JSON Lines `.json`
            yield from read_lines(file, blocks)
            return
        blocks.enter_span(None)
        parser = _Parser(file, blocks)
        if not parser.next_mark():
            return
        if file.reading.records is not None:
            yield from parser.under_key(file.reading.records)
        elif parser.next_mark() == b"[":
            yield from parser.array()
        else:
            blocks.hint_if_too_long = "If the file is one object, set `records` to the key of its array of records"
            yield from parser.records(in_array=False)
        if parser.next_mark():
            raise file.error(blocks.line, "text follows the JSON. For a record a line, set `format: jsonl`.")
        parser.cells.finish()


class _Parser:
    def __init__(self, file: InputFile, blocks: Blocks) -> None:
        self.cells = JsonCells(file)
        self._file = file
        self._blocks = blocks
        self._raw_decode = json.JSONDecoder().raw_decode

    def next_mark(self) -> bytes:
        """Pass over white space, and show the byte after it; nothing at the end of the file."""
        while (ahead := self._blocks.peek(KEY_BYTES)) and ahead[:1].isspace():
            self._blocks.consume(len(ahead) - len(ahead.lstrip()))
        return ahead[:1]

    def under_key(self, path: str) -> Iterator[Records]:
        """The records of the array that this key holds, in the object that comes next. `a.b` is a nested key."""
        if self.next_mark() != b"{":
            raise self._file.error(self._blocks.line, f"no object with the key {path!r} starts here. Check `records`.")
        first, _, rest = path.partition(".")
        keys, is_found = [], False
        mark = self._take(b"{")
        while mark != b"}" and self.next_mark() != b"}":
            keys.append(str(self._value()))
            self._take(b":")
            if matching(keys[-1:], path) and self.next_mark() == b"[":
                is_found = True
                yield from self.array()
            elif rest and matching(keys[-1:], first):
                is_found = True
                yield from self.under_key(rest)
            else:
                self._value()
            mark = self._take(b",", b"}")
        if not is_found:
            raise UserError(
                f"{self._file.name} has no array under {path!r} (keys found: {listed(keys)}). Set `records`."
            )
        if mark != b"}":
            self._take(b"}")

    def array(self) -> Iterator[Records]:
        self._take(b"[")
        yield from self.records(in_array=True)
        self._take(b"]")

    def records(self, in_array: bool) -> Iterator[Records]:
        """Up to the end of the array, or of the file."""
        blocks = self._blocks
        for block in blocks:
            records = _parse_quickly(blocks, block, self.cells) if in_array else None
            yield self._parse_carefully(block, in_array) if records is None else records
            if in_array and self.next_mark() == b"]":
                return

    def _parse_carefully(self, block: bytes, in_array: bool) -> Records:
        """Consume the whole records in the block."""
        text, newline = block.decode(errors="surrogateescape"), self._blocks.newline.decode()
        records = []
        start, line, counted = _skip_space(text, 0), self._blocks.line, 0
        while start < len(text) and not (in_array and text[start] == "]"):
            line, counted = line + text.count(newline, counted, start), start
            decoded = self._decode(text, start, ",]" if in_array else "")
            if decoded is None:
                break
            record, stop = decoded
            records.append((line, record))
            start = _skip_space(text, stop + (in_array and text[stop] == ","))
        self._blocks.consume(len(block) - len(text[start:].encode(errors="surrogateescape")))
        return self.cells.carefully(records)

    def _value(self) -> Any:
        self.next_mark()
        for block in self._blocks.growing(KEY_BYTES):
            text = block.decode(errors="surrogateescape")
            if decoded := self._decode(text, 0, ":,}"):
                self._blocks.consume(len(text[: decoded[1]].encode(errors="surrogateescape")))
                return decoded[0]
        return None  # the file has ended, which the next `_take` reports

    def _decode(self, text: str, start: int, followers: str) -> tuple[Any, int] | None:
        """The value at `start` in a block's text and where the mark after it is, or None if the block ends too soon."""
        blocks = self._blocks
        try:
            value, stop = self._raw_decode(text, start)
            stop = _skip_space(text, stop)
            if (followers and text[stop : stop + 1] not in list(followers)) or (
                stop == len(text) and not blocks.is_last
            ):
                raise json.JSONDecodeError(f"Expecting {listed(list(followers))}", text, stop)
            return value, stop
        except json.JSONDecodeError as error:
            cut_short = error.msg.startswith("Unterminated") or error.pos >= len(text) - LONGEST_WORD
            if cut_short and not blocks.is_last:
                return None
            # Nothing tells where the next record starts, so this cannot be skipped.
            place, message = error.pos, f"this is not JSON ({error.msg}). Mend it, or check `format`."
        except (ValueError, RecursionError) as error:
            place, message = start, f"this record cannot be read ({error}). Mend it."
        raise self._file.error(blocks.line + text.count(blocks.newline.decode(), 0, place), message)

    def _take(self, *marks: bytes) -> bytes:
        mark = self.next_mark()
        if not mark:
            raise self._file.error(
                self._blocks.line, "the file ends inside its JSON. If it is cut short, copy it again."
            )
        if mark not in marks:
            raise self._file.error(self._blocks.line, f"this is not JSON (Expecting {marks[0].decode()!r}). Mend it.")
        self._blocks.consume(1)
        return mark


def _parse_quickly(blocks: Blocks, block: bytes, cells: JsonCells) -> Records | None:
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
    # A program writes the same between all records, so their lengths tell where they start, and so their lines.
    first = len(block) - len(block.lstrip())
    gap = GAP.match(block, first + len(records[0]))[0]  # type: ignore[index]
    if not block.startswith(gap.join(records), first):
        return None
    columns = cells.quickly(b" ".join(records), len(records))
    if columns is None:
        return None
    steps = np.fromiter(map(len, records), np.int64, len(records)) + len(gap)
    lines = blocks.consume_records(between.end(1), first + np.cumsum(steps) - steps)
    return cells.file.records(columns, lines, cells.positions(lines))


def _skip_space(text: str, start: int) -> int:
    space = SPACE.match(text, start)
    return space.end() if space else start
