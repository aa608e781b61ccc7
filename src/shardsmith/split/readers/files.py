"""Read a file with the reader of its format, and do what all formats share: unpacking, checks and bad rows."""

import io
from collections.abc import Generator, Iterator
from importlib import import_module
from typing import IO

import msgspec
import numpy as np

from shardsmith.config.formats import FORMATS
from shardsmith.core.errors import UserError
from shardsmith.split.conversations import as_conversations
from shardsmith.split.formats import COMPRESSIONS, ENDINGS, archive_of, compression_of, format_of
from shardsmith.split.readers.input_file import InputFile, Records, Skip
from shardsmith.split.readers.opening import Opener, decompressed, kind_of, naming_damage, open_file, wrong_kind
from shardsmith.split.readers.settings import Reading, Report, Span

MAX_NESTING = 3  # of archives; a small file can hold itself for ever
MAX_HELD_BYTES = 256 * 10**6  # of a packed file whose reader has to seek
OFFICE_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class FileRecords(Iterator[Records]):
    """The records of a file, some at a time. Once they are all taken, `report` tells what else was learnt."""

    def __init__(self, path: str, reading: Reading, skip: Skip, span: Span | None, opener: Opener | None) -> None:
        self.report = Report()
        self._skip = skip
        self._span = span
        self._open = opener or open_file
        self._batches = self._data_set(path, reading) if reading.format == "hub" else self._file(path, reading)

    def __next__(self) -> Records:
        return next(self._batches)

    def close(self) -> None:
        self._batches.close()

    def _data_set(self, path: str, reading: Reading) -> Generator[Records, None, None]:
        from shardsmith.split.readers.hub import data_files

        if files := data_files(path, reading):
            for file, file_reading in files:
                yield from self._file(file, file_reading)
        else:
            yield from self._checked(InputFile(path, io.BytesIO(), "hub", reading, None, self.report))

    def _file(self, path: str, reading: Reading) -> Generator[Records, None, None]:
        with self._open(path) as stream:
            yield from self._unpacked(path, stream, True, reading, 0)

    def _unpacked(
        self, name: str, stream: IO[bytes], can_seek: bool, reading: Reading, depth: int
    ) -> Iterator[Records]:
        """The records of a file or, if it is an archive, of the files inside it. `depth` archives hold it."""
        with naming_damage(name):
            archive = archive_of(name)
            format = None if archive else reading.format or format_of(name)
            kind, compression = kind_of(stream), compression_of(name)
            # Spark and pandas name a Parquet file after the compression inside it.
            if compression and kind in (compression, None) and stream.peek(1):  # type: ignore[attr-defined]
                stream, can_seek = decompressed(stream, compression, is_archive=bool(archive)), False
                kind = kind_of(stream)
                if kind in COMPRESSIONS.values():
                    raise UserError(f"{name} is compressed twice. Unpack it once, and keep an ending for {kind}.")
            if kind and name.lower().endswith(OFFICE_ENDINGS):
                raise UserError(f"{name} is an Excel or other spreadsheet file. Save each sheet as CSV UTF-8.")
            if kind in ("tar", "zip") and format is None:
                archive = kind
            if kind not in (None, archive, format):
                raise wrong_kind(name, kind)
            if archive:
                yield from self._archive(name, stream, archive, can_seek, reading, depth)
                return
            if format is None:
                example = ", as in `a.zip/**/*.csv`" if depth else ""
                raise UserError(
                    f"{name}: its name does not say how to read it (known endings: {', '.join(ENDINGS)}). "
                    f"Set `format`, or leave the file out with a glob in `path`{example}."
                )
            if FORMATS[format].is_binary and not can_seek:
                stream = _held(name, stream)
            yield from self._checked(InputFile(name, stream, format, reading, self._span, self.report))

    def _archive(
        self, name: str, stream: IO[bytes], kind: str, can_seek: bool, reading: Reading, depth: int
    ) -> Iterator[Records]:
        from shardsmith.split.readers.archives import members

        if depth == MAX_NESTING:
            raise UserError(f"{name}: archives are nested more than {MAX_NESTING} deep. Unpack the outer one.")
        if kind == "zip" and not can_seek:
            stream = _held(name, stream)
        is_empty, inner_reading = True, msgspec.structs.replace(reading, inside=None)
        for member in members(name, stream, kind, can_seek, reading):
            is_empty = False
            yield from self._unpacked(*member, inner_reading, depth + 1)
        self.report.empty_files += is_empty

    def _checked(self, file: InputFile) -> Iterator[Records]:
        count = 0
        try:
            for records in import_module(f"{__package__}.{FORMATS[file.format].reader}").read(file):
                count += len(records) + len(file.bad_rows)
                records = _with_numbers(file, records)
                if file.reading.chat_columns:
                    records = as_conversations(file, records, file.reading.chat_columns)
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


def _held(name: str, stream: IO[bytes]) -> IO[bytes]:
    held = io.BytesIO()
    while block := stream.read(2**20):
        held.write(block)
        if held.tell() > MAX_HELD_BYTES:
            raise UserError(
                f"{name} can only be read from memory while it is packed, and is over the limit of "
                f"{MAX_HELD_BYTES // 10**6} MB for that. Unpack it, and name the result in `path`."
            )
    held.seek(0)
    return held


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
