"""A pickled data frame for each partition, with unpadded rows in the shards' order."""

import pickle
from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.export.pickling import CLOSE_LIST, OPEN_LIST, START, imported, int_lists, text
from shardsmith.export.published import PublishedRows

# Around the rows, these make the call `pandas.DataFrame({"Tokenized_Data": [...]})`, which any release can load.
BEFORE_ROWS = START + imported("pandas", "DataFrame") + pickle.EMPTY_DICT + text("Tokenized_Data") + OPEN_LIST
AFTER_ROWS = CLOSE_LIST + pickle.SETITEM + pickle.TUPLE1 + pickle.REDUCE + pickle.STOP


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        with (folder / f"{export.layout.name_of(partition)}.pkl").open("wb") as file:
            file.write(BEFORE_ROWS)
            for block in data.unpadded(data.in_order(partition)):
                file.write(int_lists(block["input_ids"], data.vocabulary.id_type))
            file.write(AFTER_ROWS)
