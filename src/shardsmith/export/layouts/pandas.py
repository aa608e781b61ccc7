"""A pickled data frame for each partition, with unpadded rows in the shards' order."""

from pathlib import Path

import pandas as pd

from shardsmith.config.export import Export
from shardsmith.export.data_set import DataSet
from shardsmith.export.int_lists import int_lists

NAMES = {"train": "train", "valid": "eval", "test": "test"}


def write(data: DataSet, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        rows = []
        for block in data.unpadded(data.in_order(partition)):
            rows += int_lists(block["input_ids"], data.vocabulary.size)
        frame = pd.Series(rows, dtype=object).to_frame()
        # pandas 3 would give the name a string type that older releases cannot unpickle.
        frame.columns = pd.Index(["Tokenized_Data"], dtype=object)
        frame.to_pickle(folder / f"{NAMES[partition]}.pkl")
