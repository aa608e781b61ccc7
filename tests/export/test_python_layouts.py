"""parquet, joblib, torch and pandas, read back by the libraries that trainers use."""

import json
import pickle

import datasets
import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import BERT, T5
from support.exporting import contents, listing

from shardsmith.core.ragged import Ragged
from shardsmith.export.pickling import CLOSE_LIST, OPEN_LIST, START, int_lists

COLUMNS = ("input_ids", "token_type_ids", "attention_mask", "labels")
TORCH = {
    "tokenizer": {"name": BERT, "engine": "tokenizers"},
    "objective": {"name": "mlm", "length": 64, "pad": True},
    "export": {"name": "torch", "rows_per_file": 100, "valid_rows_per_file": 30},
}
JOBLIB = {
    "tokenizer": {"name": T5, "engine": "tokenizers"},
    "objective": {"name": "span", "length": 64},
    "export": {"name": "joblib", "tokens_per_file": 3000},
}


@pytest.mark.parametrize("config", [{}, {"objective": {"name": "causal", "length": 32}}, TORCH, JOBLIB])
def test_parquet_holds_any_objective_as_it_is_stored(exporter, tmp_path, config):
    exporter.run(**{**config, "export": {"name": "parquet", "tokens_per_file": 5000}})
    assert "train-00002.parquet" in listing(exporter.folder("parquet"))
    loaded = datasets.load_dataset(str(exporter.folder("parquet")), cache_dir=str(tmp_path / "datasets"))
    for split, partition in {"train": "train", "validation": "valid", "test": "test"}.items():
        assert loaded[split].to_list() == exporter.rows(partition)


@pytest.mark.parametrize("options", [{}, {"pad": True, "length": 3000}])
def test_pandas_holds_unpadded_int_lists(exporter, options):
    objective = {"name": "tokens", "add_eos": True}  # so rows end in the id that also pads them
    exporter.run(objective=objective)
    expected = {"eval.pkl": exporter.ids("valid"), "test.pkl": exporter.ids("test"), "train.pkl": exporter.ids("train")}
    exporter.run(objective=objective | options, export="pandas")
    assert listing(exporter.folder("pandas")) == list(expected)
    for name, rows in expected.items():
        frame = pd.read_pickle(exporter.folder("pandas") / name)
        assert list(frame.columns) == ["Tokenized_Data"]
        assert sorted(frame.iloc[:, 0]) == sorted(rows)
        assert {(type(row), type(row[0])) for row in frame.iloc[:, 0]} == {(list, int)}


@pytest.mark.parametrize("pad", [False, True])
def test_joblib_holds_unpadded_pairs_and_lists_its_files(exporter, pad):
    folder = exporter.run(**JOBLIB | {"objective": JOBLIB["objective"] | {"pad": pad}}).folder("joblib")
    meta = json.loads((folder / "dataset_meta.json").read_text())
    names = meta["train"] + meta["valid"] + meta["test"]
    assert names == [f"dataset_{number}.jbl" for number in range(1, len(names) + 1)]
    assert listing(folder) == sorted([*names, "dataset_meta.json"])
    for partition in ("train", "valid", "test"):
        pairs = []
        for name in meta[partition]:
            loaded = joblib.load(folder / name)
            assert type(loaded) is list and type(loaded[0][0][0]) is int and len(loaded[0]) == meta[name]
            assert sum(map(len, loaded[0])) < 3000 + 64
            pairs += zip(*loaded, strict=True)
        # T5's EOS is 1, and what follows it is padding.
        native = [
            tuple(row[column][: row[column].index(1) + 1] for column in ("input_ids", "labels"))
            for row in exporter.rows(partition)
        ]
        assert sorted(pairs) == sorted(native) and pairs != native
        assert meta[f"{partition}_size"] == len(pairs)


def test_joblib_without_validation_still_has_the_keys(exporter):
    folder = exporter.run(**JOBLIB | {"export": "joblib"}, partition={"valid": 0}).folder("joblib")
    rows = exporter.meta["train_size"]
    expected = {"dataset_1.jbl": rows, "train_size": rows, "valid_size": 0, "train": ["dataset_1.jbl"], "valid": []}
    assert json.loads((folder / "dataset_meta.json").read_text()) == expected


def test_torch_holds_numbered_files_of_aligned_columns(exporter):
    folder = exporter.run(**TORCH).folder("torch")
    for partition, name, size in (("train", "train", 100), ("valid", "val", 30), ("test", "test", 30)):
        native = [[row[column] for column in COLUMNS] for row in exporter.rows(partition)]
        files = len(list((folder / name).iterdir())) // 4  # as the trainer counts them
        columns = []
        for column in COLUMNS:
            tensors = [
                part for number in range(files) for part in torch.load(folder / name / f"{name}_{column}{number}.pt")
            ]
            assert [tensor.shape for tensor in tensors[:-1]] == [(size, 64)] * ((len(native) - 1) // size)
            assert {tensor.dtype for tensor in tensors} == {torch.int64}
            columns.append(torch.cat(tensors))
        rows = torch.stack(columns, dim=1).tolist()
        assert sorted(rows) == sorted(native) and rows != native


def test_torch_can_map_its_files(exporter):
    path = exporter.run(**TORCH).folder("torch") / "train" / "train_labels0.pt"
    (mapped,), (read,) = torch.load(path, mmap=True, weights_only=True), torch.load(path)
    assert mapped.data_ptr() % 64 == 0 and mapped.is_contiguous() and torch.equal(mapped, read)


def test_pandas_keeps_rows_of_one_length_as_lists(exporter):
    exporter.run(objective={"name": "tokens", "length": 3, "overflow": "truncate"}, export="pandas")
    assert pd.read_pickle(exporter.folder("pandas") / "train.pkl")["Tokenized_Data"].tolist() == exporter.ids("train")


@given(st.data(), st.sampled_from([np.uint16, np.int32]))
def test_any_rows_unpickle_as_themselves(data, id_type):
    rows = data.draw(st.lists(st.lists(st.integers(0, np.iinfo(id_type).max))))
    lists = int_lists(Ragged.from_lists(rows), np.dtype(id_type))
    assert pickle.loads(b"".join([START, OPEN_LIST, lists, CLOSE_LIST, pickle.STOP])) == rows


OF_TOKENS = ["parquet", "pandas", "megatron", "datatrove", "llmc", "npy", "nanogpt", "mds"]


@pytest.mark.parametrize("config", [TORCH, JOBLIB, {"export": OF_TOKENS}])
def test_the_same_config_gives_the_same_bytes(exporter, tmp_path, config):
    first = contents(exporter.run(**config).build.output / "export")
    assert first and contents(exporter.run(output=str(tmp_path / "other")).build.output / "export") == first
