import re
import sys
from collections import Counter

import pytest
from support.corpus import BERT, MULTILINGUAL_BERT
from tokenizers import Tokenizer, models, pre_tokenizers

from shardsmith.core.errors import UserError


@pytest.mark.parametrize(
    ("export", "objective", "cure"),
    [
        ("megatron", "causal", "set objective.name to tokens, or `export` to parquet"),
        ("datatrove", "mlm", "set objective.name to tokens, or `export` to parquet or torch"),
        ("llmc", "span", "set objective.name to tokens, or `export` to parquet or joblib"),
        ("pandas", "mlm", "set objective.name to tokens"),
        ("joblib", "tokens", "set objective.name to span"),
        ("torch", {"name": "span", "pad": True}, "set objective.name to mlm"),
        ("torch", "mlm", "set objective.pad to true"),
        ({"name": "pandas", "per_source": True}, "tokens", "has no `per_source`"),
        ({"name": "llmc", "rows_per_file": 5}, "tokens", "has no `rows_per_file`.*Its options: tokens_per_file"),
        ({"name": "llmc", "tokens_per_file": 2**31}, "tokens", "less than or equal to 1000000000"),
    ],
)
def test_the_config_is_refused_with_a_cure(exporter, export, objective, cure):
    with pytest.raises(ValueError, match=cure):
        exporter.plan(export=export, objective=objective)


def test_a_missing_extra_is_named_before_any_job(exporter, monkeypatch):
    monkeypatch.setitem(sys.modules, "litdata", None)
    with pytest.raises(UserError, match="pip install litdata"):
        exporter.plan(export="litdata")


def test_nanogpt_refuses_ids_that_it_would_misread(exporter):
    with pytest.raises(UserError, match="119,547 entries"):
        exporter.run(tokenizer={"name": MULTILINGUAL_BERT, "engine": "tokenizers"}, export="nanogpt")


@pytest.mark.parametrize(
    ("export", "option", "config"),
    [
        ("npy", "tokens_per_file", {}),
        ("mds", "tokens_per_file", {}),
        ("torch", "rows_per_file", {"tokenizer": BERT, "objective": {"name": "mlm", "length": 64, "pad": True}}),
    ],
)
def test_too_many_files_for_a_folder_are_refused_with_a_cure_that_works(exporter, monkeypatch, export, option, config):
    monkeypatch.setattr("shardsmith.export.published.MOST_FILES_IN_A_FOLDER", 40)
    settings = {"name": export, option: 16} | ({"row_length": 16} if export == "mds" else {})
    with pytest.raises(UserError, match=f"make its `{option}`") as refusal:
        exporter.run(**config, export=settings)
    times = int(re.search(r"(\d+) times as large", str(refusal.value))[1])
    folder = exporter.run(export=settings | {option: 16 * times}).folder(export)
    assert 10 < max(Counter(path.parent for path in folder.rglob("*")).values()) <= 40


def test_a_tokenizer_with_no_end_of_text_is_refused_where_one_is_needed(exporter, tmp_path):
    words = ["[UNK]", "the", "STOP", "of", "and", "to", "in"]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    path = str(tmp_path / "tokenizer.json")
    tokenizer.save(path)
    exporter.run(tokenizer=path, export="pandas")
    with pytest.raises(UserError, match=r"tokenizer\.special_tokens\.eos"):
        exporter.plan(export="llmc")
    exporter.run(tokenizer={"name": path, "special_tokens": {"eos": "STOP"}})
    assert (exporter.folder("llmc") / "train_000000.bin").read_bytes()[1024:1026] == b"\2\0"
