"""Common Crawl's WET files: WARC records, of which each `conversion` holds the text of a page."""

import re
from collections.abc import Iterator

from shardsmith.split.readers.blocks import Blocks, open_blocks
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.json_cells import JsonCells

GAP = re.compile(rb"[\r\n]*")
HEADERS = re.compile(rb"WARC/\d\.\d+\r?\n((?:[^\r\n]+\r?\n)+)\r?\n")
MAX_HEADER_BYTES = 2**16


def read(file: InputFile) -> Iterator[Records]:
    """A page is a record whose `text` is its content, and whose other columns are its headers."""
    cells = JsonCells(file)
    with open_blocks(file) as blocks:
        for block in blocks:
            pages, used = _pages(file, blocks, block)
            blocks.consume(used)
            yield cells.carefully(pages)
    cells.finish()


def _pages(file: InputFile, blocks: Blocks, block: bytes) -> tuple[list[tuple[int, dict[str, str]]], int]:
    """The whole pages in the block, each with its line, and how many bytes they take."""
    pages: list[tuple[int, dict[str, str]]] = []
    used, line = 0, blocks.line
    while True:
        start = GAP.match(block, used).end()  # type: ignore[union-attr]
        used, line = start, line + block.count(b"\n", used, start)
        found = HEADERS.match(block, start)
        if start == len(block) or (not found and not blocks.is_last and len(block) - start < MAX_HEADER_BYTES):
            return pages, used
        headers = _headers(found[1]) if found else {}
        if not (found and headers.get("content-length", "").isdecimal()):
            raise file.error(
                line, "no WARC record starts here. If the file is damaged, copy it again; or set `format`."
            )
        stop = found.end() + int(headers["content-length"])
        if stop > len(block):
            if blocks.is_last:
                raise file.error(line, "the file ends inside this record. If it is cut short, copy it again.")
            return pages, used
        if headers.get("warc-type") == "response":
            raise file.error(line, "this WARC file holds raw pages, not their text. Use the crawl's WET files.")
        if headers.get("warc-type") == "conversion":
            pages.append((line, {"text": block[found.end() : stop].decode(errors="surrogateescape"), **headers}))
        used, line = stop, line + block.count(b"\n", start, stop)


def _headers(lines: bytes) -> dict[str, str]:
    pairs = (line.partition(":") for line in lines.decode(errors="surrogateescape").split("\n")[:-1])
    return {name.lower(): value.strip() for name, _, value in pairs}
