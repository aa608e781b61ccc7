"""What each export holds of a mixture, read from its files."""

import json
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from support.corpus import GPT2, T5
from support.masking import real_tokenizer

EOT = 50256
MIX = {"tokens": "40k", "max_repeats": 4}
PARTS = pytest.approx({"long": 30_000, "short": 10_000}, rel=0.005)


def by_source(rows, tokenizer=GPT2):
    """Each short text starts with a word of its own."""
    first_id = real_tokenizer(tokenizer)[0]("Memo", add_special_tokens=False)["input_ids"][0]
    tokens = Counter()
    for row in rows:
        tokens["short" if first_id in list(row[:2]) else "long"] += len(row)
    return tokens


def documents_in(files, read, eos_first=False):
    ids = np.concatenate([read(file) for file in sorted(files)])
    documents = np.split(ids, np.flatnonzero(ids == EOT) + (not eos_first))
    return [document for document in documents if len(document) > 1]  # without what fills the last sample of `mds`


def read_bare(file):
    return np.fromfile(file, "<u2")


def read_mds(file):
    return np.fromfile(file, "<i4", offset=np.fromfile(file, "<u4", count=2)[1])


STREAMS = {
    "megatron": ("train.bin", read_bare),
    "datatrove": ("train/*.ds", read_bare),
    "nanogpt": ("train.bin", read_bare),
    "llmc": ("train_*.bin", lambda file: np.fromfile(file, "<u2", offset=1024)),
    "npy": ("train_*.npy", np.load),
    "mds": ("train/*.mds", read_mds),
}


def test_the_shards_and_every_export_of_tokens(mixer):
    mixer.run(tokenizer={"name": GPT2, "engine": "tokenizers"}, mix=MIX, export=[*STREAMS, "parquet", "pandas"])
    assert mixer.tokens() == PARTS and not mixer.meta["notes"]
    for name, (files, read) in STREAMS.items():
        documents = documents_in(mixer.folder(name).glob(files), read, eos_first=name in ("llmc", "npy"))
        assert by_source(documents) == mixer.tokens(), name
    assert by_source(pd.read_pickle(mixer.folder("pandas") / "train.pkl").iloc[:, 0]) == PARTS
    assert by_source(pd.read_parquet(sorted(mixer.folder("parquet").glob("train*")))["input_ids"]) == PARTS


def test_a_stream_meets_the_budget_when_the_shards_are_told_to_differ(mixer):
    objective = {"name": "tokens", "add_eos": False}
    mixer.run(tokenizer={"name": GPT2, "engine": "tokenizers"}, objective=objective, mix=MIX, export="megatron")
    stored = by_source(documents_in([mixer.folder("megatron") / "train.bin"], read_bare))
    assert stored == PARTS and stored.total() == mixer.meta["mix"]["tokens"]
    assert f"The shards hold {sum(mixer.tokens().values()):,} tokens" in mixer.meta["notes"][0]


def test_a_stream_agrees_with_the_shards_when_the_tokenizer_closes_rows_with_another_token(mixer):
    tokenizer = mixer.config["tokenizer"] | {"special_tokens": {"eos": "[unused1]"}}
    ids = read_bare(mixer.run(tokenizer=tokenizer, mix=MIX, export="megatron").folder("megatron") / "train.bin")
    assert np.count_nonzero(ids == mixer.meta["tokenizer"]["special_ids"]["eos"]) == mixer.meta["train_size"]
    assert mixer.tokens() == PARTS and len(ids) == sum(mixer.tokens().values())


def test_per_source_holds_each_part_and_blends_them_in_the_same_shares(mixer):
    folder = mixer.run(mix=MIX, export={"name": "megatron", "per_source": True}).folder("megatron")
    assert {name: len(read_bare(folder / name / "train.bin")) for name in ("long", "short")} == PARTS
    assert json.loads((folder / "blend.json").read_text())["train"][::2] == ["0.75", "0.25"]
    blend = json.loads((mixer.weigh(1, 0).run().folder("megatron") / "blend.json").read_text())
    assert blend["train"] == ["1", str(folder.resolve() / "long/train")] and len(blend["valid"]) == 4


def test_torch(mixer):
    folder = mixer.run(objective={"name": "mlm", "length": 48, "pad": True}, mix=MIX, export="torch").folder("torch")
    masks = [mask for file in folder.glob("train/*attention_mask*.pt") for mask in torch.load(file)]
    assert mixer.tokens() == PARTS and sum(int(mask.sum()) for mask in masks) == sum(mixer.tokens().values())


def test_joblib(mixer):
    mixer.run(tokenizer={"name": T5, "engine": "tokenizers"}, objective="span", mix=MIX, export="joblib")
    inputs, _ = joblib.load(mixer.folder("joblib") / "dataset_1.jbl")
    assert mixer.tokens() == PARTS and sorted(map(list, inputs)) == sorted(mixer.ids("train"))
