"""The rules of CSV, applied to one record at a time. `csv_block.py` is the fast path for the regular cases."""

import re
from dataclasses import dataclass
from functools import cached_property

BLANK = b"\xff"  # never a delimiter or a quote, which are ASCII
SPACES = re.compile(b" *")


class Unfinished(Exception):
    """The record goes on past the end of the block."""


class BadQuote(Exception):
    def __init__(self, opened: int, seen: int, cause: str) -> None:
        self.opened = opened  # where in the block
        self.seen = seen  # how far the field was followed
        self.cause = cause


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes
    quote: bytes  # empty if quotes are ordinary text
    newline: bytes  # LF, which a CR may precede; or CR alone
    escape: str = "none"
    is_spaced: bool = False  # spaces after a delimiter are not part of the field

    def masked(self, block: bytes) -> bytes:
        """The block with each escaped mark and its backslash blanked out, so that the marks left all count."""
        if self.escape != "none":
            for mark in b"\\", self.quote, *([self.delimiter, self.newline] if self.escape == "sql" else []):
                block = block.replace(b"\\" + mark, BLANK * 2) if mark else block
        return block

    def has_sql_null(self, raw: bytes) -> bool:
        """Whether a whole field among these records is `\\N`, without quotes."""
        edges = re.escape(self.delimiter) + rb"\r\n"
        return bool(re.search(rb"\\N(?<![^%b]..)(?![^%b])" % (edges, edges), raw))

    @cached_property
    def _field_end(self) -> re.Pattern[bytes]:
        # CR CR LF is what Python's `csv` leaves on Windows in a file opened as text.
        newline = rb"\r\r\n|\r\n|\n" if self.newline == b"\n" else rb"\r"
        return re.compile(re.escape(self.delimiter) + b"|" + newline + rb"|\r{0,2}\Z")

    def parse(self, block: bytes, masked: bytes, start: int, is_last: bool) -> tuple[list[bytes], int]:
        """The fields of the record at `start`, and where the next one starts."""
        fields = []
        while True:
            if self.quote and masked.startswith(self.quote, start):
                closed = self._closing_quote(masked, start, is_last)
                end = self._field_end.match(masked, closed + 1)
                if end is None:
                    raise BadQuote(
                        start, closed + 1, "a field opens with a quote, and text follows the quote that closes it"
                    )
                fields.append(self._undoubled(block[start + 1 : closed]))
            else:
                end = self._field_end.search(masked, start)
                assert end, "the end of the block always matches"
                fields.append(block[start : end.start()])
            start = end.end()
            if end[0] != self.delimiter:
                if not (is_last or end[0].endswith(self.newline)):
                    raise Unfinished
                return fields, start
            if self.is_spaced:
                start = SPACES.match(masked, start).end()  # type: ignore[union-attr]

    def _undoubled(self, field: bytes) -> bytes:
        if self.escape == "none":
            return field.replace(self.quote * 2, self.quote)
        return re.sub(rb"(\\.)|(%b)\2" % re.escape(self.quote), rb"\1\2", field, flags=re.DOTALL)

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
            raise BadQuote(opened, len(block), "a quote opens here and is never closed") if is_last else Unfinished
        return opened + 1 + found
