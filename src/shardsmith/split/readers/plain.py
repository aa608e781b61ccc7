"""Plain text: a document for each line, paragraph or file."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.core.texts import to_arrow, to_bytes
from shardsmith.split import strings
from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import Batch, InputFile

BLANK_LINES = re.compile(rb"\n(?:[ \t\r]*\n)+")


def read(file: InputFile) -> Iterator[Batch]:
    if file.group_by is not None:
        raise UserError(f"{file.path} is plain text, which has no column for `partition.group_by`. Save it as a table.")
    parse = {"line": _lines, "paragraph": _paragraphs, "file": _whole}[file.document]
    with open_blocks(file) as blocks:
        for block in blocks:
            texts, used = parse(block, blocks)
            if not used:
                continue
            if not strings.is_utf8(block[:used]):
                texts = _without_bad_text(file, texts, block[:used], blocks)
            blocks.consume(used)
            yield [texts]


def _lines(block: bytes, blocks: Blocks) -> tuple[pa.Array, int]:
    ended = block + blocks.newline if blocks.is_last and not block.endswith(blocks.newline) else block
    data = np.frombuffer(ended, np.uint8)
    ends = np.flatnonzero(data == blocks.newline[0])
    starts = np.concatenate([[0], ends + 1])
    stops = ends - ((data[ends - 1] == ord("\r")) & (ends > starts[:-1]))
    return to_arrow(strings.cut(data, starts[:-1], stops)), min(int(starts[-1]), len(block))


def _paragraphs(block: bytes, blocks: Blocks) -> tuple[pa.Array, int]:
    padded = b"\n" + block.replace(blocks.newline, b"\n") + (b"\n\n" if blocks.is_last else b"")
    *whole, unfinished = BLANK_LINES.split(padded)
    texts = [text.removeprefix(b"\n").removesuffix(b"\r").replace(b"\r\n", b"\n") for text in whole if text]
    return strings.column_of(texts), max(len(block) - len(unfinished), 0)


def _whole(block: bytes, blocks: Blocks) -> tuple[pa.Array, int]:
    return (strings.column_of([block]), len(block)) if blocks.is_last else (strings.column_of([]), 0)


def _without_bad_text(file: InputFile, texts: pa.Array, raw: bytes, blocks: Blocks) -> pa.Array:
    bad_lines = (
        number for number, line in enumerate(raw.split(blocks.newline), blocks.line) if not strings.is_utf8(line)
    )
    good = []
    for text in to_bytes(texts):
        if strings.is_utf8(text):
            good.append(text)
        else:
            # A paragraph may hold several bad lines; it is named by the first.
            lines = text.replace(blocks.newline, b"\n").split(b"\n")
            own = [next(bad_lines, blocks.line) for line in lines if not strings.is_utf8(line)]
            file.reject_bytes(own[0])
    return strings.column_of(good)
