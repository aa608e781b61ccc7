"""A data set on the Hugging Face Hub, or a folder laid out like one.

`datasets` says which files make a split, and our own readers read them. Only what they cannot read is streamed
through `datasets`: files that lie elsewhere, other formats, and a card whose parser options have no counterpart here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import datasets
import msgspec
import pyarrow as pa

from shardsmith.config.formats import FORMATS
from shardsmith.core.errors import UserError
from shardsmith.split.folders import choose_split
from shardsmith.split.formats import format_of
from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records
from shardsmith.split.readers.settings import Reading

ROWS_AT_A_TIME = 256
MAX_CSV_COLUMNS = 1000
# The options of a card that mean the same as a key of a source, and the settings that are not about parsing.
SOURCE_KEYS = {"sep": "delimiter", "quotechar": "quote", "field": "records", "sample_by": "document"}
NOT_PARSING = {"name", "version", "description", "data_dir", "data_files", "features"}


def data_files(path: str, reading: Reading) -> list[tuple[str, Reading]]:
    """The files of the split, each with how to read it; or none, if `read` has to stream them."""
    if not Path(path).exists():  # planning has found that it must
        return []
    return [(_as_given(file, path), own) for file, own in split_files(path, reading)]


def split_files(path: str, reading: Reading) -> list[tuple[str, Reading]]:
    """The same for a data set on the Hub too, with each file as `datasets` names it."""
    with _naming_the_data_set(path):
        builder = datasets.load_dataset_builder(path, reading.config, revision=reading.revision)
    usual = vars(type(builder.config)())
    options = {
        key: value for key, value in vars(builder.config).items() if value != usual.get(key) and key not in NOT_PARSING
    }
    if builder.name not in FORMATS or not options.keys() <= SOURCE_KEYS.keys() or len(options.get("sep", ",")) > 1:
        return []
    settings = {SOURCE_KEYS[key]: value for key, value in options.items() if not getattr(reading, SOURCE_KEYS[key])}
    if settings.get("document") == "document":
        settings["document"] = "file"
    if builder.name == "csv" and reading.header is None:
        settings["header"] = True
    if builder.name == "text" and not (reading.document or reading.separator):
        settings.setdefault("document", "line")
    splits = {str(split): files for split, files in builder.config.data_files.items()}
    return [
        (file, msgspec.structs.replace(reading, format=format_of(file) or builder.name, split="all", **settings))
        for split in choose_split(path, list(splits), reading.split)
        for file in splits[split]
    ]


def _as_given(file: str, folder: str) -> str:
    """`datasets` makes paths absolute, and the output should not depend on where the project lies."""
    root = Path(folder).resolve()
    return str(Path(folder, Path(file).relative_to(root))) if Path(file).is_relative_to(root) else file


def read(file: InputFile) -> Iterator[Records]:
    cells = None
    for table in _tables(file.name, file.reading):
        cells = cells or ArrowCells(file, table.schema)
        for records in table.to_batches():
            yield from cells.batches(records)


def _tables(path: str, reading: Reading) -> Iterator[pa.Table]:
    def load(**options: Any) -> Any:
        return datasets.load_dataset_builder(path, reading.config, revision=reading.revision, **options)

    with _naming_the_data_set(path):
        builder = load()
        if builder.name == "csv":
            # Left alone, pandas would turn `NA` into a null and `007` into 7, and pass over a row of one empty cell.
            as_text = dict.fromkeys(range(MAX_CSV_COLUMNS), str)
            builder = load(na_filter=False, converters=as_text, skip_blank_lines=False)
        splits = builder.as_streaming_dataset()
        for split in choose_split(path, list(splits), reading.split):
            yield from splits[split].with_format("arrow").iter(ROWS_AT_A_TIME)


@contextmanager
def _naming_the_data_set(path: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # `datasets` passes on the errors of the network and of every parser
        raise UserError(
            f"The data set {path} cannot be read: {error}\nCheck the source's `path`, `config` and `revision`."
        ) from None
