"""Take the wanted values out of parsed JSON records."""

import json
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from shardsmith.split import strings
from shardsmith.split.readers.input_file import Batch, InputFile, matching

KINDS = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}


class _Missing(Exception):
    pass


class JsonCells:
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._found: set[int | str] = set()
        self._example: Any = None  # a record that lacks a wanted key

    def quickly(self, records: Iterable[Any]) -> Batch | None:
        """The batch, if every record parses and has each key, spelt exactly, with a string or null under it."""
        wanted = self._file.wanted
        try:
            # Holding the records costs as much as parsing them, so one column is taken as they go by.
            records = list(records) if len(wanted) > 1 else records
            batch = [strings.column_of(_column(records, column)) for column in wanted]
        except (LookupError, TypeError, ValueError):
            return None
        self._found.update(wanted if len(batch[0]) else [])
        return batch

    def carefully(self, records: Iterable[tuple[int, Any]]) -> Batch:
        """The batch of the good ones among these records, each given with its line."""
        rows = [row for line, record in records if (row := self._row(line, record))]
        return [strings.column_of([row[place] for row in rows]) for place in range(len(self._file.wanted))]

    def finish(self) -> None:
        """A key that no record has is a mistake in the config, which `bad_rows: skip` must not hide."""
        for column in self._file.wanted:
            if self._example is not None and column not in self._found:
                raise self._file.column_error(column, _keys(self._example), "is missing")

    def _row(self, line: int, record: Any) -> list[bytes] | None:
        file = self._file
        row = []
        for place, column in enumerate(file.wanted):
            try:
                value = record if isinstance(record, str) and len(file.wanted) == 1 else self._find(record, column)
            except _Missing:
                self._example = record
                keys = ", ".join(map(repr, _keys(record)[:50])) or "none"
                key = "column" if place < len(file.columns) else "partition.group_by"
                file.reject(line, f"the record has no {column!r} (keys found: {keys})", f"Set `{key}`")
                return None
            self._found.add(column)
            if value is not None and not isinstance(value, str):
                if place < len(file.columns):
                    file.reject(line, f"{column!r} holds {KINDS[type(value)]}, not text", "Set `column`")
                    return None
                value = json.dumps(value)
            try:
                row.append((value or "").encode())
            except UnicodeEncodeError:
                file.reject(line, f"{column!r} holds a lone surrogate or bytes that are not UTF-8", "Check `encoding`")
                return None
        return row

    def _find(self, value: Any, column: int | str) -> Any:
        if value is None:
            return None
        if isinstance(value, list):
            position, _, rest = str(column).partition(".")
            if position.isdecimal() and int(position) < len(value):
                return self._find(value[int(position)], rest) if rest else value[int(position)]
        if isinstance(value, dict) and isinstance(column, str):
            keys = list(value)
            first, _, rest = column.partition(".")
            for key, below in (column, ""), (first, rest):
                if len(matches := matching(keys, key)) > 1:
                    raise self._file.column_error(column, keys, "is ambiguous")
                if matches:
                    return self._find(value[keys[matches[0]]], below) if below else value[keys[matches[0]]]
        raise _Missing


def _column(records: Iterable[Any], column: int | str) -> list[bytes]:
    if isinstance(column, int):
        raise TypeError("a position would also index a string")
    for key in column.split("."):
        records = map(itemgetter(key), records)
    return [b"" if value is None else str.encode(value) for value in records]


def _keys(record: Any) -> list[str]:
    """The record's keys, and those of the objects directly inside it."""
    if not isinstance(record, dict):
        return []
    return [*record, *(f"{key}.{inner}" for key, value in record.items() if isinstance(value, dict) for inner in value)]
