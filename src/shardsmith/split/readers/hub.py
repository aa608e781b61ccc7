"""A data set on the Hugging Face Hub, or a folder laid out like one, streamed through `datasets`."""

from collections.abc import Iterator
from functools import partial

import datasets
import pyarrow as pa

from shardsmith.core.errors import UserError
from shardsmith.split.listing import choose_split
from shardsmith.split.readers.arrow_cells import ArrowCells
from shardsmith.split.readers.input_file import InputFile, Records

ROWS_AT_A_TIME = 256
MAX_CSV_COLUMNS = 1000


def read(file: InputFile) -> Iterator[Records]:
    cells = None
    for table in _tables(file):
        cells = cells or ArrowCells(file, table.schema)
        for records in table.to_batches():
            yield from cells.batches(records)


def _tables(file: InputFile) -> Iterator[pa.Table]:
    load = partial(datasets.load_dataset_builder, file.name, file.reading.config, revision=file.reading.revision)
    try:
        builder = load()
        if builder.name == "csv":
            # Left alone, pandas would turn `NA` into a null and `007` into 7.
            builder = load(na_filter=False, converters=dict.fromkeys(range(MAX_CSV_COLUMNS), str))
        splits = builder.as_streaming_dataset()
        split = splits[choose_split(file.name, list(splits), file.reading.split)]
        yield from split.with_format("arrow").iter(ROWS_AT_A_TIME)
    except UserError:
        raise
    except Exception as error:  # `datasets` passes on the errors of the network and of every parser
        raise UserError(
            f"The data set {file.name} cannot be read: {error}\nCheck the source's `path`, `config` and `revision`."
        ) from None
