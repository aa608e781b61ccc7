"""One reader for each format. A reader is a module whose `read(file)` yields `Records`.

Planning imports `settings` from this package at every start, so the readers are imported only once a file is read.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from shardsmith.split.readers.settings import CellColumn, Reading, Span

if TYPE_CHECKING:
    from shardsmith.split.readers.files import FileRecords
    from shardsmith.split.readers.input_file import Batch, Skip


def read_file(path: str, reading: Reading, skip: Skip, span: Span | None = None) -> FileRecords:
    """The records of a file, or of a span of it. Under `bad_rows: skip`, `skip` hears of each bad record."""
    from shardsmith.split.readers.files import FileRecords

    return FileRecords(path, reading, skip, span)


def input_files(task: dict[str, Any], skip: Skip) -> Iterator[FileRecords]:
    settings = dict(task["reader"])
    columns, group_by = settings.pop("columns"), settings.pop("group_by")
    cells = () if group_by is None else (CellColumn(group_by, "partition.group_by"),)
    reading = Reading(tuple(columns), cells, bad_rows=task["bad_rows"], **settings)
    for path in [task["hub"]] if "hub" in task else [file["path"] for file in task["files"]]:
        yield read_file(path, reading, skip)


def read_records(file: FileRecords) -> Generator[Batch, None, None]:
    from shardsmith.core.texts import to_arrow

    for records in file:
        yield [*records.texts, *(to_arrow(cells.texts) for cells in records.cells)]
