"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shardsmith.core.errors import UserError

# Some records: for each of `InputFile.wanted`, a `large_string` array of valid UTF-8 in which a null is "".
Batch = list[pa.Array]
Skip = Callable[[str, int, str], None]  # takes a bad record's file, line and cause

BLOCK_BYTES = 2**20  # read at a time: small enough to stay in the processor's cache between passes
MAX_RECORD_BYTES = 128 * 10**6


@dataclass(frozen=True)
class InputFile:
    """A file and its source's settings, which `config/source.py` describes."""

    path: str
    skip: Skip | None
    format: str
    columns: list[int | str]
    group_by: int | str | None
    header: bool | int | None
    delimiter: str | None
    quote: str | None
    encoding: str
    document: str
    config: str | None
    split: str | None
    revision: str | None

    @property
    def wanted(self) -> list[int | str]:
        return self.columns if self.group_by is None else [*self.columns, self.group_by]

    def error(self, line: int, message: str) -> UserError:
        unit = "row" if self.format in ("parquet", "arrow", "hub") else "line"
        return UserError(f"{self.path}, {unit} {line}: {message}")

    def reject(self, line: int, cause: str, cure: str) -> None:
        """Stop at a bad record, or pass over it, as `bad_rows` says."""
        if self.skip is None:
            raise self.error(line, f"{cause}. {cure}, or set `bad_rows: skip` to list such records and go on.")
        self.skip(self.path, line, cause)

    def reject_bytes(self, line: int) -> None:
        self.reject(line, "the text is not UTF-8", "Set `encoding` (such as cp1252, latin-1 or utf-16)")

    def too_long(self, line: int, hint: str = "Cut it into several records") -> UserError:
        return self.error(line, f"this record is over the limit of {MAX_RECORD_BYTES / 10**6:g} MB. {hint}.")

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where each wanted column is among `names`."""
        positions = []
        for column in self.wanted:
            matches = matching(names, column)
            if len(matches) != 1:
                raise self.column_error(column, names, "is ambiguous" if matches else "is missing")
            positions += matches
        return positions

    def column_error(self, column: int | str, names: Sequence[str], fault: str, hint: str = "") -> UserError:
        key = "column" if column in self.columns else "partition.group_by"
        found = ", ".join(repr(name[:40]) for name in names[:50]) + (", ..." if len(names) > 50 else "")
        return UserError(f"{self.path}: column {column!r} {fault}. Columns found: {found}. Set `{key}`{hint}.")


def matching(names: Sequence[str], column: int | str) -> list[int]:
    """The positions that `column` may mean. Case and spaces count only between names that differ in nothing else."""
    if isinstance(column, int):
        return [column] if 0 <= column < len(names) else []
    exact = [position for position, name in enumerate(names) if name == column]
    return exact or [position for position, name in enumerate(names) if _plain(name) == _plain(column)]


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()
