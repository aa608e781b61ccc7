"""How `mix` is spelt, and the configs that need it."""

import pytest

from shardsmith.config.model import Config
from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError

WEIGHTED = "sources: [{path: a, weight: 9}, {path: b, weight: 1}]\n"


@pytest.fixture
def read(tmp_path):
    def read(text, sources=WEIGHTED, **overrides):
        (tmp_path / "config.yaml").write_text(f"{sources}tokenizer: gpt2\nobjective: tokens\n{text}")
        config = read_config([tmp_path / "config.yaml"], overrides)
        assert Config.model_validate_json(config.model_dump_json()).model_dump() == config.model_dump()
        return config

    return read


@pytest.mark.parametrize(
    ("spelling", "tokens"),
    [
        ("10B", 10**10),
        ("100M", 10**8),
        ("1.5e9", 15 * 10**8),
        ("1.5e+9", 15 * 10**8),
        ("4.1 b", 41 * 10**8),
        ("20k", 20_000),
        ("1T", 10**12),
        ("1234567", 1_234_567),
        ("1_000_000", 10**6),
        ("'1,234,567'", 1_234_567),
    ],
)
def test_spellings_of_the_budget(read, spelling, tokens):
    assert read(f"mix: {{tokens: {spelling}}}").mix.tokens == read(f"mix: {spelling}").mix.tokens == tokens


@pytest.mark.parametrize("spelling", ["10GB", "0", "-5", "0.5", "'1,5B'", "1e99", ".inf", "many", "true", "[1]"])
def test_other_budgets_are_refused(read, spelling):
    with pytest.raises(UserError, match=r"mix\.tokens: should be"):
        read(f"mix: {{tokens: {spelling}}}")


def test_true_false_and_the_command_line(read):
    for most in (read("mix: true"), read("mix: {}"), read("mix: false", mix="true")):
        assert (most.mix.tokens, most.mix.max_repeats) == (None, 1)
    assert read("mix: false").mix is read("mix: 1B", mix=False).mix is False
    for budget in ("5k", "5000"):
        assert read(f"mix: {budget}", mix={"max_repeats": "3"}).mix.model_dump()["tokens"] == 5000
    with pytest.raises(UserError, match="Did you mean `max_repeats`"):
        read("mix: {max_repeat: 2}")


@pytest.mark.parametrize("export", ["megatron", "parquet", "[{name: megatron, per_source: true}, npy]"])
def test_weights_that_an_export_would_ignore_stop_the_run(read, export):
    with pytest.raises(UserError, match=r"`mix: true` .* `mix: false`"):
        read(f"export: {export}")
    assert read(f"export: {export}\nmix: true").mix and not read(f"export: {export}\nmix: false").mix


def test_weights_that_nothing_ignores_need_no_mix(read):
    assert read("export: {name: megatron, per_source: true}").mix is None
    assert (
        read("export: megatron", sources="sources: [{path: a, weight: 2}, {path: b, partition: valid}]\n").mix is None
    )


def test_only_a_mixed_stream_changes_the_default_of_add_eos(read):
    assert read("export: npy\nmix: true").objective.add_eos
    assert not read("export: npy\nmix: true", objective={"add_eos": False}).objective.add_eos
    assert not read("export: npy\nmix: false").objective.add_eos
    assert not read("export: pandas\nmix: true").objective.add_eos


def test_mix_needs_a_source_that_is_trained_on(read):
    with pytest.raises(UserError, match="remove `mix`"):
        read("mix: true", sources="sources: {path: a, partition: valid}\n")
