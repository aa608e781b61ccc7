"""The rules of CSV, applied to one record at a time. `csv_block.py` is the fast path for the regular cases."""

import re
from dataclasses import dataclass
from functools import cached_property


class Unfinished(Exception):
    """The record goes on past the end of the block."""


class BadQuote(Exception):
    def __init__(self, opened: int, cause: str) -> None:
        self.opened = opened  # where in the block
        self.cause = cause


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes
    quote: bytes  # empty if quotes are ordinary text
    newline: bytes  # LF, which a CR may precede; or CR alone

    @cached_property
    def _field_end(self) -> re.Pattern[bytes]:
        # CR CR LF is what Python's `csv` leaves on Windows in a file opened as text.
        newline = rb"\r\r\n|\r\n|\n" if self.newline == b"\n" else rb"\r"
        return re.compile(re.escape(self.delimiter) + b"|" + newline + rb"|\r{0,2}\Z")

    def parse(self, block: bytes, start: int, is_last: bool) -> tuple[list[bytes], int]:
        """The fields of the record at `start`, and where the next one starts."""
        fields = []
        while True:
            if self.quote and block.startswith(self.quote, start):
                closed = self._closing_quote(block, start, is_last)
                end = self._field_end.match(block, closed + 1)
                if end is None:
                    raise BadQuote(start, "a field opens with a quote, and text follows the quote that closes it")
                fields.append(block[start + 1 : closed].replace(self.quote * 2, self.quote))
            else:
                end = self._field_end.search(block, start)
                assert end, "the end of the block always matches"
                fields.append(block[start : end.start()])
            start = end.end()
            if end[0] != self.delimiter:
                if not (is_last or end[0].endswith(self.newline)):
                    raise Unfinished
                return fields, start

    def _closing_quote(self, block: bytes, opened: int, is_last: bool) -> int:
        """The first quote that is not doubled. Blanking the pairs out spares a loop over them."""
        size = 256
        while True:
            window = block[opened + 1 : opened + 1 + size]
            found = window.replace(self.quote * 2, b"\n\n").find(self.quote)
            if 0 <= found < size - 1 or len(window) < size:  # the window's last byte may be half of a pair
                break
            size *= 4
        if found < 0:
            raise BadQuote(opened, "a quote opens here and is never closed") if is_last else Unfinished
        return opened + 1 + found
