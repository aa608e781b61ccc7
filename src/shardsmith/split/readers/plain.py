"""Plain text: a document for each line, paragraph or file."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.texts import to_arrow, to_bytes
from shardsmith.split import strings
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records

BLANK_LINES = re.compile(rb"\n(?:[ \t\r]*\n)+")


def read(file: InputFile) -> Iterator[Records]:
    for cell in file.reading.cells:
        if not cell.optional:
            raise UserError(f"{file.name} is plain text, which has no column for `{cell.key}`. Save it as a table.")
    parse = {"line": _lines, "paragraph": _paragraphs, "file": _whole}[file.reading.document or "line"]
    with open_blocks(file) as blocks:
        for block in blocks:
            texts, starts, used = parse(block, blocks)
            if not used:
                continue
            cells = [Cells.nulls(len(texts))] * len(file.reading.cells)
            records = Records(file.name, [texts], cells, blocks.lines_at(starts))
            if not strings.is_utf8(block[:used]):
                records = _without_bad_text(file, records, blocks.newline)
            blocks.consume(used)
            yield records


def _lines(block: bytes, blocks: Blocks) -> tuple[pa.Array, np.ndarray, int]:
    ended = block + blocks.newline if blocks.is_last and not block.endswith(blocks.newline) else block
    data = np.frombuffer(ended, np.uint8)
    ends = np.flatnonzero(data == blocks.newline[0])
    starts = np.concatenate([[0], ends + 1])
    stops = ends - ((data[ends - 1] == ord("\r")) & (ends > starts[:-1]))
    return to_arrow(strings.cut(data, starts[:-1], stops)), starts[:-1], min(int(starts[-1]), len(block))


def _paragraphs(block: bytes, blocks: Blocks) -> tuple[pa.Array, np.ndarray, int]:
    padded = b"\n" + block.replace(blocks.newline, b"\n") + (b"\n\n" if blocks.is_last else b"")
    texts, starts, start = [], [], 1
    for gap in BLANK_LINES.finditer(padded):
        if gap.start() > start:
            texts.append(padded[start : gap.start()].removesuffix(b"\r").replace(b"\r\n", b"\n"))
            starts.append(start - 1)
        start = gap.end()
    return strings.column_of(texts), np.array(starts, np.int64), min(start - 1, len(block))


def _whole(block: bytes, blocks: Blocks) -> tuple[pa.Array, np.ndarray, int]:
    return strings.column_of([block]), np.zeros(1, np.int64), len(block) if blocks.is_last else 0


def _without_bad_text(file: InputFile, records: Records, newline: bytes) -> Records:
    good = []
    for row, text in enumerate(to_bytes(records.texts[0])):
        try:
            text.decode()
        except UnicodeDecodeError as error:  # a document of several lines is named by its first bad one
            file.reject_bytes(int(records.lines[row]) + text[: error.start].replace(newline, b"\n").count(b"\n"))
        else:
            good.append(row)
    return records.take(np.array(good, np.int64))
