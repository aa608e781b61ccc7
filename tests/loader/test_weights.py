"""Weights in the config. `test_sampler.py` has what the sampler makes of them."""

import pytest

from shardsmith.config.model import Config


def weights_of(*sources):
    entries = [{"path": f"{number}.csv"} | source for number, source in enumerate(sources)]
    return [source.weight for source in Config(sources=entries, tokenizer="gpt2", objective="causal").sources]


def test_partial_weights_are_refused():
    with pytest.raises(ValueError, match=r"\['2.csv'\] have none"):
        weights_of({"weight": 0.7}, {"weight": 0.3}, {})


def test_a_weight_may_be_zero_unless_all_are():
    assert weights_of({"weight": 1}, {"weight": 0}) == [1, 0]
    with pytest.raises(ValueError, match="raise one"):
        weights_of({"weight": 0}, {"weight": 0})


def test_a_held_out_source_needs_no_weight():
    assert weights_of({"weight": 2}, {"partition": "valid"}) == [2, None]
