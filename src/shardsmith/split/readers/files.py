"""Read a file with the reader of its format, and do what all formats share: the checks, and the bad rows."""

import io
import lzma
from collections.abc import Generator, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.split.formats import format_of
from shardsmith.split.readers.input_file import InputFile, Records, Skip
from shardsmith.split.readers.settings import Reading, Report, Span

# Named, not imported, so that a job loads only the libraries of its own format.
READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "text": "plain",
    "jsonl": "json_lines",
    "json": "json_array",
    "parquet": "parquet",
    "arrow": "arrow",
    "hub": "hub",
}


class FileRecords(Iterator[Records]):
    """The records of a file, some at a time. Once they are all taken, `report` tells what else was learnt."""

    def __init__(self, path: str, reading: Reading, skip: Skip, span: Span | None) -> None:
        self.report = Report()
        self._skip = skip
        self._batches = self._read(path, reading, span)

    def __next__(self) -> Records:
        return next(self._batches)

    def close(self) -> None:
        self._batches.close()

    def _read(self, path: str, reading: Reading, span: Span | None) -> Generator[Records, None, None]:
        format = reading.format or format_of(path)
        try:
            with io.BytesIO() if format == "hub" else Path(path).open("rb") as stream:
                yield from self._checked(InputFile(path, stream, format, reading, span, self.report))
        except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
            raise UserError(
                f"{path} cannot be read as {format}: {str(error).strip().rstrip('.')}. "
                "If it is cut short or damaged, copy it again; if it is another kind of file, set `format`."
            ) from None

    def _checked(self, file: InputFile) -> Iterator[Records]:
        count = 0
        try:
            for records in import_module(f"{__package__}.{READERS[file.format]}").read(file):
                count += len(records) + len(file.bad_rows)
                records = _with_numbers(file, records)
                self._settle_bad_rows(file)
                if len(records):
                    yield records
        except UserError:
            self._settle_bad_rows(file)  # they come earlier in the file
            raise
        self.report.empty_files += not count

    def _settle_bad_rows(self, file: InputFile) -> None:
        bad_rows, file.bad_rows = sorted(file.bad_rows), []
        for line, cause, cure in bad_rows:
            if file.reading.bad_rows != "skip":
                raise file.error(line, f"{cause}. {cure}, or set `bad_rows: skip` to list such records and go on.")
            self._skip(file.name, line, cause)


def _with_numbers(file: InputFile, records: Records) -> Records:
    """Without the records that hold something else in a column of numbers."""
    for place, wanted in enumerate(file.reading.cells):
        if not wanted.numeric:
            continue
        cells = records.cells[place]
        is_good = cells.is_null | cells.is_number()
        for row in np.flatnonzero(~is_good).tolist():
            value = cells.texts[row][:40].tobytes().decode(errors="ignore")
            cause = f"{wanted.column!r} holds {value!r}, not a number"
            file.reject(int(records.lines[row]), cause, f"Mend it, check `{wanted.key}`")
        if not is_good.all():
            records = records.take(np.flatnonzero(is_good))
    return records
