"""A text file, or a span of it, as blocks of UTF-8 bytes, whatever its encoding."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.split.readers import input_file
from shardsmith.split.readers.input_file import InputFile

HEAD_BYTES = 2**20
MAX_GROWTH = 2**23  # so that a block grown for one long record does not take in millions of short ones
LOOK_BACK = 2**10  # how much of the file before a span a guess is shown
GUESS_BYTES = (2**16, 2**20, 2**24)  # and how much of the span, until it finds a record
# UTF-16 of English text is also valid UTF-8, with a NUL beside every letter.
WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}|([^\0]\0\0\0){2}")

# Takes some bytes from the middle of a file and a place among them. Gives the first place, from that one on, at which
# a record seems to start, or None if these bytes do not show it. The flag is true if no more will be shown.
Guess = Callable[[bytes, int, bool], int | None]


class Blocks:
    """Iterate for blocks, and `consume` the whole records at the front of each; the rest starts the next block.

    A block of which nothing is consumed comes again, longer, so a record of any size up to the limit arrives whole.
    A record that starts `room` bytes or more into the block belongs to the next span, and must be left.
    """

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._read = file.stream.read if file.reading.encoding == "utf-8" else _recoder(file)
        head = self._read(HEAD_BYTES)
        self.head = head.removeprefix(codecs.BOM_UTF8)  # enough to tell a dialect by
        if file.reading.encoding == "utf-8" and WIDE_TEXT.match(self.head):
            raise UserError(f"{file.name} is not UTF-8. Set `encoding` (such as utf-16 or utf-16-le).")
        self.is_blank = len(head) < HEAD_BYTES and not self.head.strip(b"\r\n")
        self.newline = b"\r" if b"\r" in self.head and b"\n" not in self.head else b"\n"
        self.line = 1  # on which the block starts
        self.is_last = False
        self.hint_if_too_long = "Cut it into several records"
        self._buffer = self.head
        self._start = 0  # of the block in the buffer
        self._position = len(head) - len(self.head)  # of the block in the file
        self._stop = sys.maxsize
        self._first_line = 1
        self._is_drained = len(head) < HEAD_BYTES

    @property
    def room(self) -> int:
        return self._stop - self._position

    def enter_span(self, guess: Guess | None) -> None:
        """Go to the first record of the file's span, if it has one. With no `guess`, the first span takes them all."""
        span = self._file.span
        if span is None:
            return
        if guess:
            self._stop = span.stop
        if span.start:
            start = span.start if span.line else max(self._guessed_start(span.start, guess), self._position)
            self._file.report.start = self._position = self._file.stream.seek(start)
            self._buffer, self._start, self._is_drained = b"", 0, False
            self.line = self._first_line = span.line or 1

    def __iter__(self) -> Iterator[bytes]:
        return self.growing(input_file.BLOCK_BYTES)

    def growing(self, usual_size: int) -> Iterator[bytes]:
        size = usual_size
        while self.room > 0 and (block := self.peek(size)):
            position = self._position
            yield block
            if self._position > position:
                size = usual_size
            elif size > input_file.MAX_RECORD_BYTES:
                raise self._file.too_long(self.line, self.hint_if_too_long)
            else:
                size = min(2 * size, size + MAX_GROWTH, input_file.MAX_RECORD_BYTES + 1)

    def consume(self, count: int, lines: int | None = None) -> None:
        """`lines` is how many line ends those bytes hold, if the reader knows."""
        self.line += self._buffer.count(self.newline, self._start, self._start + count) if lines is None else lines
        self._start += count
        self._position += count

    def finish(self) -> None:
        """Report how far the span reached."""
        if self._file.span:
            self._file.report.stop, self._file.report.lines = self._position, self.line - self._first_line

    def whole_lines(self, block: bytes) -> int:
        """How many bytes at the front of the block are whole lines that start inside the span."""
        last_inside = block.find(self.newline, self.room - 1) + 1
        return last_inside or (len(block) if self.is_last else block.rfind(self.newline) + 1)

    def next_line(self, data: bytes, place: int, is_all: bool) -> int | None:
        """The `Guess` for a format with a record on each line."""
        return data.find(self.newline, place - 1) + 1 or None

    def consume_records(self, count: int, starts: np.ndarray) -> np.ndarray:
        """Consume bytes in which records start at these places, and give the line of each."""
        is_newline = np.frombuffer(self._buffer, np.uint8, count, self._start) == self.newline[0]
        passed = _counts_before(is_newline, np.append(starts, count))
        lines = self.line + passed[:-1]
        self.consume(count, int(passed[-1]))
        return lines

    def peek(self, size: int) -> bytes:
        """The next `size` bytes. If the file has fewer, `is_last` becomes true."""
        while (missing := self._start + size - len(self._buffer)) > 0 and not self._is_drained:
            more = self._read(missing)
            self._buffer, self._start, self._is_drained = self._buffer[self._start :] + more, 0, not more
        self.is_last = missing > 0
        return self._buffer[self._start : self._start + size]

    def _guessed_start(self, start: int, guess: Guess | None) -> int:
        stream = self._file.stream
        if guess is None:
            return stream.seek(0, io.SEEK_END)
        before = min(start, LOOK_BACK)
        for size in GUESS_BYTES:
            stream.seek(start - before)
            data = stream.read(before + size)
            is_all = len(data) < before + size or size == GUESS_BYTES[-1]
            if (found := guess(data, before, is_all)) is not None:
                return start - before + found
            if is_all:
                break
        return stream.tell()  # which is right if the file ends here, and as good as any other place if not


@contextmanager
def open_blocks(file: InputFile) -> Iterator[Blocks]:
    blocks = Blocks(file)
    yield blocks
    blocks.finish()


def line_bounds(data: np.ndarray, newline: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each line starts and stops, without its LF, CRLF or CR."""
    ends = np.flatnonzero(data == newline[0])
    if len(data) and data[-1] != newline[0]:
        ends = np.append(ends, len(data))
    starts = np.concatenate([[0], ends + 1])[:-1]
    return starts, ends - ((data[ends - 1] == ord("\r")) & (ends > starts))


def _counts_before(flags: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How many flags are set before each place. Counting them 64 at a time is several times as fast as listing them."""
    words = np.zeros(len(flags) // 64 + 1, "<u8")
    words.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    up_to_word_end = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    word, bit = places >> 6, (places & 63).astype(np.uint64)
    return up_to_word_end[word] - np.bitwise_count(words[word] >> bit)


def _recoder(file: InputFile) -> Callable[[int], bytes]:
    text = io.TextIOWrapper(file.stream, file.reading.encoding, newline="")

    def read(size: int) -> bytes:
        try:
            return text.read(size).encode()
        except UnicodeError as error:
            raise UserError(f"{file.name} is not {file.reading.encoding} ({error}). Set `encoding`.") from None

    return read
