"""`limit`: read only the first records of a source, good or bad, and stop there."""

from collections.abc import Iterator
from contextlib import closing

import msgspec
import numpy as np

from shardsmith.split.readers import read_file
from shardsmith.split.readers.input_file import Records, Skip
from shardsmith.split.readers.opening import Opener
from shardsmith.split.readers.settings import Reading, Report
from shardsmith.store.chunks import BadRow


def first_records(
    paths: list[str], reading: Reading, limit: int, skip: Skip, reports: list[Report], opener: Opener
) -> Iterator[Records]:
    """Each file's report is added to `reports`."""
    # A reader takes a block at a time, and a bad row past the limit must not stop the run.
    lenient = msgspec.structs.replace(reading, bad_rows="skip")
    for path in paths:
        bad_rows: list[BadRow] = []
        file = read_file(path, lenient, lambda *row, rows=bad_rows: rows.append(BadRow(*row)), opener=opener)
        with closing(file):
            reports.append(file.report)
            while limit:
                records = next(file, None)
                is_good = _good_or_bad(records, bad_rows)[:limit]
                limit, good = limit - len(is_good), int(is_good.sum())
                for row in bad_rows[: len(is_good) - good]:
                    if reading.bad_rows != "skip":
                        _raise_first_fault(path, reading, skip, opener)
                    skip(row.file, row.line, row.cause)
                bad_rows.clear()
                if records is None:
                    break
                if good:
                    yield records.take(np.arange(good))
        if not limit:
            return


def _good_or_bad(records: Records | None, bad_rows: list[BadRow]) -> np.ndarray:
    """Which is which, in the order of the file. Bad rows of an archive's earlier members come first."""
    if records is None:
        return np.zeros(len(bad_rows), bool)
    bad_lines = [row.line if row.file == records.file else 0 for row in bad_rows]
    return np.argsort(np.concatenate([records.lines, bad_lines]), kind="stable") < len(records)


def _raise_first_fault(path: str, reading: Reading, skip: Skip, opener: Opener) -> None:
    """Read again as the source says, so that the reader itself names the cure."""
    with closing(read_file(path, reading, skip, opener=opener)) as file:
        for _ in file:
            pass
