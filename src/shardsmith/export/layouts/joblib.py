"""`dataset_1.jbl`, `dataset_2.jbl`, ... each holding `[inputs, targets]`, and a flat meta file."""

import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib

from shardsmith.config.export import Export
from shardsmith.core.ragged import Rows
from shardsmith.export.data_set import DataSet
from shardsmith.export.int_lists import int_lists
from shardsmith.store.files import write_json


def write(data: DataSet, export: Export, folder: Path) -> None:
    rows: dict[str, int] = {}
    names: dict[str, list[str]] = {"train": [], "valid": []}
    for partition in data.partitions:
        for blocks in data.even_files(partition, data.unpadded(data.shuffled(partition)), export.tokens_per_file):
            name = f"dataset_{len(rows) + 1}.jbl"
            rows[name] = _write_file(folder / name, blocks, data.vocabulary.size)
            names.setdefault(partition, []).append(name)
    sizes = {f"{partition}_size": data.size(partition) for partition in names}
    write_json(folder / "dataset_meta.json", {**rows, **sizes, **names})


def _write_file(path: Path, blocks: Iterable[Rows], vocabulary_size: int) -> int:
    inputs, targets = [], []
    for block in blocks:
        inputs += int_lists(block["input_ids"], vocabulary_size)
        targets += int_lists(block["labels"], vocabulary_size)
    joblib.dump(_Pickled([inputs, targets]), path)
    return len(inputs)


class _Pickled:
    """Loads as the value itself. joblib would save and load each int in Python; this leaves both to C."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.dumps(self.value, protocol=4),)
