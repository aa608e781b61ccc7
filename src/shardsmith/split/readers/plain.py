"""Plain text: a document for each line, paragraph or file, or for each stretch between separators."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core.cells import Cells
from shardsmith.core.errors import UserError
from shardsmith.core.texts import to_arrow, to_bytes
from shardsmith.split import strings
from shardsmith.split.readers.blocks import Blocks, line_bounds, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.text_shape import require_a_document_a_line

Parsed = tuple[pa.Array, np.ndarray]  # the whole documents that were consumed from a block, and the line of each


def read(file: InputFile) -> Iterator[Records]:
    reading = file.reading
    for cell in reading.cells:
        if not cell.optional:
            cure = "Give this source `group_by: none`, or save" if cell.is_group else "Save"
            raise UserError(f"{file.name} is plain text, which has no column for `{cell.key}`. {cure} it as a table.")
    with open_blocks(file) as blocks:
        if reading.document is None and reading.separator is None and file.is_at_start:
            require_a_document_a_line(file, blocks.head, blocks.newline)
        if reading.document == "file":
            parse = _whole
            blocks.hint_if_too_long = "Set `document: paragraph`, or cut it into several files"
            blocks.enter_span(None)
        elif reading.document == "paragraph" or reading.separator:
            stretches = _Stretches(reading.separator or "", blocks.newline)
            parse = stretches.parse
            blocks.enter_span(stretches.guess)
        else:
            parse = _lines
            blocks.enter_span(blocks.next_line)
        for block in blocks:
            texts, lines = parse(block, blocks)
            cells = [Cells.nulls(len(texts)) for _ in reading.cells]
            records = Records(file.name, [texts][: len(reading.columns)], cells, lines)
            if not strings.all_utf8(texts):
                records = records.take(_good_rows(file, texts, lines, blocks.newline))
            yield records


def _lines(block: bytes, blocks: Blocks) -> Parsed:
    used = blocks.whole_lines(block)
    data = np.frombuffer(block, np.uint8, used)
    starts, stops = line_bounds(data, blocks.newline)
    lines = np.arange(blocks.line, blocks.line + len(starts))
    blocks.consume(used, len(starts))
    return to_arrow(strings.cut(data, starts, stops)), lines


def _whole(block: bytes, blocks: Blocks) -> Parsed:
    texts = [block] if blocks.is_last else []
    blocks.consume(len(block) * len(texts), lines=0)  # nothing follows that has a line
    return strings.column_of(texts), np.ones(len(texts), np.int64)


class _Stretches:
    """Documents that end at a line which holds only the separator. For paragraphs, the separator is empty."""

    def __init__(self, separator: str, newline: bytes) -> None:
        self._separator = separator.encode()
        self._newline = newline
        # The line's own end is not consumed, because the next match may start with it.
        self._ending = re.compile(rb"\n[ \t\r]*+%b[ \t\r]*+(?=\n)" % re.escape(self._separator))

    def guess(self, data: bytes, place: int, is_all: bool) -> int | None:
        starts = (ending.end() + 1 for ending in self._ending.finditer(data.replace(self._newline, b"\n")))
        return next((start for start in starts if start >= place), None)

    def parse(self, block: bytes, blocks: Blocks) -> Parsed:
        last_ending = b"\n%b\n" % self._separator if blocks.is_last else b""
        padded = b"\n" + block.replace(self._newline, b"\n") + last_ending
        texts, starts = [], []
        used = 0
        for ending in self._ending.finditer(padded):
            if used >= blocks.room:
                break
            lines = padded[used + 1 : ending.start() + 1]
            text = lines.replace(b"\r\n", b"\n").strip(b"\n")
            # Two separators in a row hold an empty document. Two blank lines do not, nor does the end of the file.
            if text or (self._separator and ending.start() <= len(block)):
                texts.append(text)
                starts.append(used + (len(lines) - len(lines.lstrip(b"\r\n")) if text else 0))
            used = min(ending.end(), len(block))
        return strings.column_of(texts), blocks.consume_records(used, np.array(starts, np.int64))


def _good_rows(file: InputFile, texts: pa.Array, lines: np.ndarray, newline: bytes) -> np.ndarray:
    good = []
    for row, text in enumerate(to_bytes(texts)):
        try:
            text.decode()
        except UnicodeDecodeError as error:  # a document of several lines is named by its first bad one
            file.reject_bytes(int(lines[row]) + text[: error.start].replace(newline, b"\n").count(b"\n"))
        else:
            good.append(row)
    return np.array(good, np.int64)
