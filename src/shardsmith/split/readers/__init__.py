"""One reader for each format. A reader is a module whose `read(file)` yields `Records`.

Planning imports `settings` from this package at every start, so the readers are imported only once a file is read.
"""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from shardsmith.split.readers.settings import Reading, Span

if TYPE_CHECKING:
    from shardsmith.split.readers.files import FileRecords
    from shardsmith.split.readers.input_file import Skip
    from shardsmith.split.readers.opening import Opener


def read_file(
    path: str, reading: Reading, skip: Skip, span: Span | None = None, opener: Opener | None = None
) -> FileRecords:
    """The records of a file, or of a span of it. Under `bad_rows: skip`, `skip` hears of each bad record."""
    from shardsmith.split.readers.files import FileRecords

    return FileRecords(path, reading, skip, span, opener)


def check_file(path: str, reading: Reading, opener: Opener | None = None) -> None:
    """Read the first block, exactly as a job will."""
    with closing(read_file(path, reading, lambda path, line, cause: None, opener=opener)) as batches:
        next(batches, None)
