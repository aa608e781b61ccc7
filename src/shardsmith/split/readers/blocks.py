"""A text file as blocks of UTF-8 bytes, whatever its compression and encoding."""

import codecs
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.split.formats import compression_of
from shardsmith.split.readers import input_file
from shardsmith.split.readers.input_file import InputFile

HEAD_BYTES = 2**20
MAX_GROWTH = 2**23  # so that a block grown for one long record does not take in millions of short ones
# UTF-16 of English text is also valid UTF-8, with a NUL beside every letter.
WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}|([^\0]\0\0\0){2}")


class Blocks:
    """Iterate for blocks, and `consume` the whole records at the front of each; the rest starts the next block.

    A block of which nothing is consumed comes again, longer, so a record of any size up to the limit arrives whole.
    """

    def __init__(self, file: InputFile, read: Callable[[int], bytes]) -> None:
        head = read(HEAD_BYTES)
        self.head = head.removeprefix(codecs.BOM_UTF8)  # enough to tell a dialect by
        self.is_blank = len(head) < HEAD_BYTES and not self.head.strip(b"\r\n")
        self.newline = b"\r" if b"\r" in self.head and b"\n" not in self.head else b"\n"
        self.line = 1  # on which the block starts
        self.is_last = False
        self.hint_if_too_long = "Cut it into several records"
        self._file = file
        self._read = read
        self._buffer = self.head
        self._start = 0

    def __iter__(self) -> Iterator[bytes]:
        size = input_file.BLOCK_BYTES
        while block := self.peek(size):
            start = self._start
            yield block
            if self._start > start:
                size = input_file.BLOCK_BYTES
            elif size > input_file.MAX_RECORD_BYTES:
                raise self._file.too_long(self.line, self.hint_if_too_long)
            else:
                size = min(2 * size, size + MAX_GROWTH, input_file.MAX_RECORD_BYTES + 1)

    def consume(self, count: int) -> None:
        consumed = np.frombuffer(self._buffer, np.uint8, count, self._start)
        self.line += int(np.count_nonzero(consumed == self.newline[0]))
        self._start += count

    def lines_at(self, starts: np.ndarray) -> np.ndarray:
        """The lines that hold these bytes of the block, which are in order."""
        data = np.frombuffer(self._buffer, np.uint8, starts[-1] if len(starts) else 0, self._start)
        return self.line + np.searchsorted(np.flatnonzero(data == self.newline[0]), starts)

    def peek(self, size: int) -> bytes:
        """The next `size` bytes. If the file has fewer, `is_last` becomes true."""
        while (missing := self._start + size - len(self._buffer)) > 0 and (more := self._read(missing)):
            self._buffer, self._start = self._buffer[self._start :] + more, 0
        self.is_last = missing > 0
        return self._buffer[self._start : self._start + size]


@contextmanager
def open_blocks(file: InputFile) -> Iterator[Blocks]:
    with open_bytes(file.name) as stream:
        if file.reading.encoding == "utf-8":
            blocks = Blocks(file, stream.read)
            if WIDE_TEXT.match(blocks.head):
                raise UserError(f"{file.name} is not UTF-8. Set `encoding` (such as utf-16 or utf-16-le).")
            yield blocks
            return
        text = io.TextIOWrapper(stream, file.reading.encoding, newline="")
        try:
            yield Blocks(file, lambda size: text.read(size).encode())
        except UnicodeError as error:
            raise UserError(f"{file.name} is not {file.reading.encoding} ({error}). Set `encoding`.") from None


def open_bytes(path: str) -> IO[bytes]:
    compression = compression_of(path)
    if compression is None:
        return Path(path).open("rb")
    return lzma.open(path) if compression == "xz" else pa.CompressedInputStream(Path(path).open("rb"), compression)
