"""What a reader is asked, and what it reports. Planning uses these at every start, so nothing heavy is imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from shardsmith.core.conversations import ChatColumns
from shardsmith.split.formats import around_archive

if TYPE_CHECKING:
    from shardsmith.config.source import Source


class CellColumn(msgspec.Struct, frozen=True):
    """A column to take besides the text."""

    column: int | str
    key: str  # of the config, for errors to name
    numeric: bool = False  # a cell that is neither null nor a number makes a bad row
    optional: bool = False  # a record or file that lacks it gives null
    is_group: bool = False  # documents that agree in it stay in one partition


class Reading(msgspec.Struct, frozen=True):
    """All of a source's settings that shape what is read. `config/source.py` describes them."""

    columns: tuple[int | str, ...] = ("text",)
    cells: tuple[CellColumn, ...] = ()
    format: str | None = None
    header: bool | int | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    encoding: str = "utf-8"
    document: str | None = None
    separator: str | None = None
    records: str | None = None
    config: str | None = None
    split: str | None = None
    revision: str | None = None
    bad_rows: str = "error"
    inside: str | None = None  # the part of `path` that goes on inside an archive
    chat_columns: ChatColumns | None = None  # their cells are the last of `cells`

    @classmethod
    def of(cls, source: Source, cells: Sequence[CellColumn] = ()) -> Reading:
        derived = ("columns", "cells", "inside")
        copied = {name: getattr(source, name) for name in cls.__struct_fields__ if name not in derived}
        if chat := source.chat_columns:
            cells = [*cells, *(CellColumn(name, "chat", optional=chat.is_optional(name)) for name in chat.names)]
        return cls(tuple(source.columns), tuple(cells), inside=around_archive(source.path)[1], **copied)


class Span(msgspec.Struct, frozen=True):
    """The records that start from `start` up to `stop`. These are bytes of the file; Parquet goes by row groups.

    If `line` is given, a record is known to start at `start`, on that line. Otherwise the reader guesses where the
    first one starts, and calls that line 1. The guess was right if the span before it stopped there.
    """

    start: int
    stop: int
    line: int | None = None


class Report(msgspec.Struct):
    """What a reader learnt besides the records. It is complete once they have all been taken."""

    start: int = 0  # where a span's first record starts
    stop: int = 0  # where the first record after the span starts
    lines: int = 0  # how many lines, or rows, lie between the two
    found: list[int | str] = []  # the wanted columns that some record has
    columns: list[str] = []  # the columns of a file or record that lacks a wanted one
    missing: list[tuple[int | str, str]] = []  # a column that a span lacks, and the error if every span does
    empty_files: int = 0  # the files, or members of an archive, that hold no record
