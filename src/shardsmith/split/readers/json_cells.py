"""Take the wanted values out of parsed JSON records."""

import json
import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.texts import from_bytes
from shardsmith.split.readers.input_file import InputFile, Records, listed, matching

KINDS = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}


class _Missing(Exception):
    pass


class JsonCells:
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._found: set[int | str] = set()
        self._lacking: list[str] | None = None  # the keys of a record that lacks a wanted one

    def quickly(self, records: Iterable[Any], lines: np.ndarray) -> Records | None:
        """The records, if every one parses and has each key, spelt exactly, with a string or null as its text."""
        file = self._file
        try:
            # Holding the records costs as much as parsing them, so one column is taken as they go by.
            records = list(records) if len(file.wanted) > 1 else records
            texts = [_text_cells(_column(records, column)) for column in file.reading.columns]
            cells = [_any_cells(list(_column(records, cell.column))) for cell in file.reading.cells]
        except (LookupError, TypeError, ValueError, RecursionError):
            return None
        for column in file.wanted if len(lines) else []:
            self._note_found(column)
        return file.records([*texts, *cells], lines)

    def carefully(self, records: Iterable[tuple[int, Any]]) -> Records:
        """The good ones among these records, each given with its line."""
        good = [(line, row) for line, record in records if (row := self._row(line, record)) is not None]
        columns = [_any_cells([row[place] for _, row in good]) for place in range(len(self._file.wanted))]
        return self._file.records(columns, np.array([line for line, _ in good], np.int64))

    def finish(self) -> None:
        """A key that no record has is a mistake in the config, which `bad_rows: skip` must not hide."""
        for place, column in enumerate(self._file.wanted):
            if self._lacking is not None and column not in self._found and not self._file.is_optional(place):
                raise self._file.column_error(place, self._lacking, "is missing")

    def _note_found(self, column: int | str) -> None:
        self._found.add(column)
        self._file.note_found(column)

    def _row(self, line: int, record: Any) -> list[Any] | None:
        file = self._file
        row: list[Any] = []
        for place, column in enumerate(file.wanted):
            is_bare_text = isinstance(record, str) and place == 0 and len(file.reading.columns) == 1
            try:
                value = record if is_bare_text else self._find(record, column, place)
            except _Missing:
                if self._lacking is None:
                    self._lacking = _keys(record)
                    file.note_lacking(self._lacking)
                if file.is_optional(place):
                    row.append(None)
                    continue
                cause = f"the record has no {column!r} (keys found: {listed(_keys(record))})"
                file.reject(line, cause, f"Set `{file.key_of(place)}`")
                return None
            self._note_found(column)
            if file.is_text(place) and isinstance(value, float) and math.isnan(value):
                value = None  # pandas holds a missing text so, and `json` writes it out
            if file.is_text(place) and not isinstance(value, str | None):
                file.reject(line, f"{column!r} holds {KINDS[type(value)]}, not text", "Set `column`")
                return None
            if not _is_unicode(value):
                file.reject(line, f"{column!r} holds a lone surrogate or bytes that are not UTF-8", "Check `encoding`")
                return None
            row.append(value)
        return row

    def _find(self, value: Any, column: int | str, place: int) -> Any:
        if value is None:
            return None
        if isinstance(value, list):
            position, _, rest = str(column).partition(".")
            if position.isdecimal() and int(position) < len(value):
                return self._find(value[int(position)], rest, place) if rest else value[int(position)]
        if isinstance(value, dict) and isinstance(column, str):
            keys = list(value)
            first, _, rest = column.partition(".")
            for key, below in (column, ""), (first, rest):
                if len(matches := matching(keys, key)) > 1:
                    raise self._file.column_error(place, keys, "is ambiguous")
                if matches:
                    return self._find(value[keys[matches[0]]], below, place) if below else value[keys[matches[0]]]
        raise _Missing


def _column(records: Iterable[Any], column: int | str) -> Iterable[Any]:
    if isinstance(column, int):
        raise TypeError("a position would also index a string")
    for key in column.split("."):
        records = map(itemgetter(key), records)
    return records


def _text_cells(values: Iterable[Any]) -> Cells:
    return Cells.of_fields(from_bytes([b"" if value is None else str.encode(value) for value in values]))


def _any_cells(values: Sequence[Any]) -> Cells:
    # The bytes that `json.dumps` gives are hashed for `group_by`, so another spelling would move documents.
    texts = [value if isinstance(value, str) else "" if value is None else json.dumps(value) for value in values]
    is_json = np.array([not isinstance(value, str) for value in values], bool)
    return Cells(from_bytes([text.encode() for text in texts]), is_json)


def _is_unicode(value: Any) -> bool:
    try:
        (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()
    except UnicodeEncodeError:
        return False
    return True


def _keys(record: Any) -> list[str]:
    """The record's keys, and those of the objects directly inside it."""
    if not isinstance(record, dict):
        return []
    return [*record, *(f"{key}.{inner}" for key, value in record.items() if isinstance(value, dict) for inner in value)]
