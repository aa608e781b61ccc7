"""`train/train_input_ids0.pt` and so on: a file for each column, holding a list of one int64 tensor."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from shardsmith.config.export import Export
from shardsmith.core.ragged import Rows
from shardsmith.export.blocks import by_rows, divide
from shardsmith.export.data_set import DataSet

COLUMNS = ("input_ids", "token_type_ids", "attention_mask", "labels")
NAMES = {"train": "train", "valid": "val", "test": "test"}


def write(data: DataSet, export: Export, folder: Path) -> None:
    for partition in data.partitions:
        name = NAMES[partition]
        (folder / name).mkdir()
        rows = export.rows_per_file if partition == "train" else export.valid_rows_per_file
        assert rows, "the layout's line in LAYOUTS gives it a default"
        for number, blocks in enumerate(divide(data.shuffled(partition), rows, by_rows)):
            paths = {column: folder / name / f"{name}_{column}{number}.pt" for column in COLUMNS}
            _write_files(paths, blocks, data.builder.length)


def _write_files(paths: dict[str, Path], blocks: Iterable[Rows], length: int) -> None:
    blocks = list(blocks)
    matrix = np.empty((sum(len(block["input_ids"]) for block in blocks), length), np.int64)
    for column, path in paths.items():
        np.concatenate([block[column].values for block in blocks], out=matrix.reshape(-1))
        with path.open("wb") as file:
            torch.save([torch.from_numpy(matrix)], file)
