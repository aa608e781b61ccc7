"""Take the wanted values out of parsed JSON records."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import Any, TypedDict

import msgspec
import numpy as np

from shardsmith.core.cells import Cells
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_bytes
from shardsmith.split import strings
from shardsmith.split.readers.input_file import InputFile, Records, listed, matching
from shardsmith.split.readers.settings import CellColumn, Reading

MANY_RECORDS = 1000  # in a block: they are so short that encoding each costs more than copying all once more
KINDS = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}
SAVE_AS_RECORDS = 'save the table again with `to_json(orient="records", lines=True)`'


class _Missing(Exception):
    pass


class JsonCells:
    def __init__(self, file: InputFile) -> None:
        self.file = file
        self._decoder = _decoder(file.reading)
        self._found: set[int | str] = set()
        self._lacking: dict[int, Any] = {}  # for the place of a wanted column, the first record that lacks it
        self._last_line, self._last_position = 0, 0

    def quickly(self, text: bytes, count: int) -> list[Cells] | None:
        """The wanted columns of `count` records that follow one another.

        None, unless every record parses and has each key, spelt exactly, with a string or null as its text.
        """
        reading = self.file.reading
        if not strings.is_utf8(text):  # the decoder does not check the values that it passes over
            return None
        try:
            records = self._decoder.decode_lines(text)
            if len(records) != count:
                return None
            texts = [_text_cells(list(_column(records, column))) for column in reading.columns]
            cells = [self._cells(records, cell) for cell in reading.cells]
        except (LookupError, TypeError, ValueError, RecursionError):
            return None
        for column in reading.columns if count else []:
            self._note_found(column)
        return [*texts, *cells]

    def _cells(self, records: Any, wanted: CellColumn) -> Cells:
        column = wanted.column
        try:
            values = list(_column(records, column))
        except KeyError:
            other_keys = list(set().union(*records) - {column})
            # Only the careful path finds a key that is spelt in another way, or that lacks one of its levels.
            if not wanted.optional or "." in str(column) or matching(other_keys, column):
                raise
            self.file.note_lacking(_keys(next(record for record in records if column not in record)))
            values = [dict.get(record, column) for record in records]
            is_found = any(column in record for record in records)
        else:
            is_found = bool(values)
        if is_found:
            self._note_found(column)
        return _any_cells(values, wanted.is_group)

    def carefully(self, records: Iterable[tuple[int, Any]]) -> Records:
        """The good ones among these records, each given with its line."""
        rows = [(line, self._row(line, record)) for line, record in records]
        good = [row for _, row in rows if row is not None]
        columns = [
            _any_cells([row[place] for row in good], self.file.is_group(place))
            for place in range(len(self.file.wanted))
        ]
        lines = np.array([line for line, _ in rows], np.int64)
        is_good = np.array([row is not None for _, row in rows], bool)
        return self.file.records(columns, lines[is_good], self.positions(lines)[is_good])

    def positions(self, lines: np.ndarray) -> np.ndarray:
        """Count the next records, good and bad, along their lines: the records of an array may all share one."""
        positions = np.arange(1, len(lines) + 1) - np.searchsorted(lines, lines)
        if len(lines):
            positions[lines == self._last_line] += self._last_position
            self._last_line, self._last_position = int(lines[-1]), int(positions[-1])
        return positions

    def finish(self) -> None:
        """A key that no record has is a mistake in the config, which `bad_rows: skip` must not hide."""
        file = self.file
        for place, record in self._lacking.items():
            if file.wanted[place] in self._found or file.is_optional(place):
                continue
            error = file.column_error(place, _keys(record), "is missing", self._other_cure(record))
            if file.span is None:
                raise error
            file.report.missing.append((file.wanted[place], str(error)))

    def unwrapped(self, objects: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """The records in the array that each object holds under the source's `records`."""
        key = self.file.reading.records or ""
        for line, wrapper in objects:
            try:
                records = self._find(wrapper, key, 0)
            except _Missing:
                records = None
            if not isinstance(records, list):
                raise self.file.error(
                    line, f"no array lies under {key!r} (keys found: {listed(_keys(wrapper))}). Set `records`."
                )
            yield from ((line, record) for record in records)

    def _other_cure(self, record: Any) -> str:
        """For a record that lacks a column: it may be a wrapper around the real records."""
        if not isinstance(record, dict) or self.file.reading.records is not None:
            return ""
        if _is_indexed(record):
            return f", or {SAVE_AS_RECORDS}"
        for key, value in _entries(record).items():
            if isinstance(value, list) and value and isinstance(value[0], dict | list):
                if isinstance(value[0], dict) and value[0].keys() & {"role", "from"}:
                    return f", or `chat: {key}` if that array is a conversation"
                return f", or `records: {key}` if that array holds the records"
        return ""

    def _note_found(self, column: int | str) -> None:
        self._found.add(column)
        self.file.note_found(column)

    def _row(self, line: int, record: Any) -> list[Any] | None:
        file = self.file
        row: list[Any] = []
        for place, column in enumerate(file.wanted):
            is_bare_text = isinstance(record, str) and place == 0 and len(file.reading.columns) == 1
            try:
                value = record if is_bare_text else self._find(record, column, place)
            except _Missing:
                if place not in self._lacking:
                    self._lacking[place] = record
                    file.note_lacking(_keys(record))
                if file.is_optional(place):
                    row.append(None)
                    continue
                cause = f"the record has no {column!r} (keys found: {listed(_keys(record))})"
                cure = file.cure_for(place) + self._other_cure(record)
                if file.is_group(place):  # skipping is no cure for a source that lacks it throughout
                    cure += ". If other records have it, add it here"
                file.reject(line, cause, cure)
                return None
            self._note_found(column)
            if isinstance(value, float) and math.isnan(value) and not file.is_group(place):
                value = None  # pandas holds a missing value so, and `json` writes it out
            if file.is_text(place) and not isinstance(value, str | None):
                self._reject_other_than_text(line, column, value)
                return None
            if not _is_unicode(value):
                file.reject(line, f"{column!r} holds a lone surrogate or bytes that are not UTF-8", "Check `encoding`")
                return None
            row.append(value)
        return row

    def _reject_other_than_text(self, line: int, column: int | str, value: Any) -> None:
        if _is_indexed(value) and line == 1:
            raise self.file.error(
                line, f"{column!r} holds a whole column, by row number. To read it, {SAVE_AS_RECORDS}."
            )
        cure = "Set `column`"
        if isinstance(value, list) and value and isinstance(value[0], str) and self.file.reading.records is None:
            cure += f", or `records: {column}` if each of its strings is a document"
        self.file.reject(line, f"{column!r} holds {KINDS[type(value)]}, not text", cure)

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
                    raise self.file.column_error(place, keys, "is ambiguous")
                if matches:
                    return self._find(value[keys[matches[0]]], below, place) if below else value[keys[matches[0]]]
        raise _Missing


@cache
def _decoder(reading: Reading) -> msgspec.json.Decoder[Any]:
    """One that builds only the wanted values, unless a key may be absent and the others must then be seen."""
    if any(cell.optional for cell in reading.cells):
        return msgspec.json.Decoder()
    columns = [*reading.columns, *(cell.column for cell in reading.cells)]
    return msgspec.json.Decoder(TypedDict("Record", {str(column).partition(".")[0]: Any for column in columns}))  # type: ignore[operator]


def _column(records: Iterable[Any], column: int | str) -> Iterable[Any]:
    if isinstance(column, int):
        raise TypeError("a position would also index a string")
    for key in column.split("."):
        records = map(itemgetter(key), records)
    return records


def _text_cells(values: list[Any]) -> Cells:
    with suppress(TypeError):  # one of them is null, or no string
        if len(values) > MANY_RECORDS and (joined := "".join(values)).isascii():
            lengths = np.fromiter(map(len, values), np.int64, len(values))
            return Cells.of_fields(Ragged.from_lengths(np.frombuffer(joined.encode(), np.uint8), lengths))
    return Cells.of_fields(from_bytes([b"" if value is None else str.encode(value) for value in values]))


def _any_cells(values: Sequence[Any], is_group: bool) -> Cells:
    # The spelling of `json.dumps` is hashed for `group_by`, so that of the faster msgspec would move documents.
    spell: Callable[[Any], bytes] = (lambda value: json.dumps(value).encode()) if is_group else msgspec.json.encode
    texts = [value.encode() if isinstance(value, str) else b"" if value is None else spell(value) for value in values]
    return Cells(from_bytes(texts), np.array([not isinstance(value, str) for value in values], bool))


def _is_unicode(value: Any) -> bool:
    try:
        (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()
    except UnicodeEncodeError:
        return False
    return True


def _is_indexed(value: Any) -> bool:
    """Whether this is an object with row numbers as its keys, as pandas writes a table by default."""
    return isinstance(value, dict) and bool(value) and all(map(str.isdecimal, value))


def _keys(record: Any) -> list[str]:
    return list(_entries(record)) if isinstance(record, dict) else []


def _entries(record: dict[str, Any]) -> dict[str, Any]:
    """The record's values by key, and those of the objects directly inside it."""
    objects = ((key, value) for key, value in record.items() if isinstance(value, dict))
    return record | {f"{key}.{inner}": value for key, values in objects for inner, value in values.items()}
