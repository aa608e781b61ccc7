"""One reader for each format. A reader is a module whose `read(file)` yields batches of records."""

import lzma
from collections.abc import Generator, Iterator
from importlib import import_module
from typing import Any

import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.split.formats import format_of
from shardsmith.split.readers.input_file import Batch, InputFile, Skip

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


def input_files(task: dict[str, Any], skip: Skip) -> Iterator[InputFile]:
    """What a task reads. Under `bad_rows: skip`, `skip` hears of each bad record."""
    for path in [task["hub"]] if "hub" in task else [file["path"] for file in task["files"]]:
        settings = {**task["reader"], "format": task["reader"]["format"] or format_of(path)}
        yield InputFile(path, skip if task["bad_rows"] == "skip" else None, **settings)


def read_records(file: InputFile) -> Generator[Batch, None, None]:
    try:
        yield from import_module(f"{__name__}.{READERS[file.format]}").read(file)
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        raise UserError(
            f"{file.path} cannot be read as {file.format}: {str(error).strip().rstrip('.')}. "
            "If it is cut short or damaged, copy it again; if it is another kind of file, set `format`."
        ) from None
