"""`dataset_1.jbl`, `dataset_2.jbl`, ... each holding `[inputs, targets]`, and a flat meta file."""

import pickle
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.core.ragged import Rows
from shardsmith.export.pickling import CLOSE_LIST, OPEN_LIST, START, imported, int_lists
from shardsmith.export.published import PublishedRows
from shardsmith.store.files import write_json


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    rows: dict[str, int] = {}
    names: dict[str, list[str]] = {"train": [], "valid": []}
    for partition in data.partitions:
        shuffled = data.unpadded(data.shuffled(partition))
        for blocks in data.even_files(partition, shuffled, export.number("tokens_per_file")):
            name = f"dataset_{len(rows) + 1}.jbl"
            rows[name] = _write_file(folder / name, blocks, data.vocabulary.id_type)
            names.setdefault(partition, []).append(name)
    sizes = {f"{partition}_size": data.size(partition) for partition in names}
    write_json(folder / "dataset_meta.json", {**rows, **sizes, **names})


def _write_file(path: Path, blocks: Iterable[Rows], id_type: np.dtype) -> int:
    """The file is the call `pickle.loads(lists)`. joblib would load each int in Python, and this leaves them to C."""
    inputs, targets, rows = [], [], 0
    for block in blocks:
        inputs.append(int_lists(block["input_ids"], id_type))
        targets.append(int_lists(block["labels"], id_type))
        rows += len(block["input_ids"])
    pair: list[bytes | memoryview] = [OPEN_LIST, *inputs, CLOSE_LIST, OPEN_LIST, *targets, CLOSE_LIST]
    lists = [START, OPEN_LIST, *pair, CLOSE_LIST, pickle.STOP]
    with path.open("wb") as file:
        file.write(START + imported("pickle", "loads") + pickle.BINBYTES8 + struct.pack("<Q", sum(map(len, lists))))
        file.writelines(lists)
        file.write(pickle.TUPLE1 + pickle.REDUCE + pickle.STOP)
    return rows
