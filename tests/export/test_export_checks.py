import sys

import pytest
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
        ({"name": "llmc", "rows_per_file": 5}, "tokens", "has no `rows_per_file`.*Its options: tokens_per_file"),
        ({"name": "llmc", "tokens_per_file": 2**31}, "tokens", "less than or equal to 1000000000"),
    ],
)
def test_the_config_is_refused_with_a_cure(exporter, export, objective, cure):
    with pytest.raises(ValueError, match=cure):
        exporter.plan(export=export, objective=objective)


def test_a_missing_torch_is_named_before_any_job(exporter, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UserError, match="pip install torch"):
        exporter.plan(export="torch", objective={"name": "mlm", "pad": True})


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
