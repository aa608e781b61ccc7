from collections import Counter
from functools import cache
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.tokenizer.training.presets import PRESETS
from shardsmith.tokenizer.training.words import LONGEST_WORD, commonest

AWKWARD = [*" \t\n\r\x0b\x0c\x00\x85\xa0\u3000'.,#<▁€≠ﬁİΣ中я😀aB7", "'s", "e\u0301", "  ", "word", "<|endoftext|>"]
TEXTS = st.lists(st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=12).map("".join), min_size=2, max_size=5)


@cache
def pipeline(preset):
    return PRESETS[preset].pipeline(preset in ("gpt", "t5"))


def assert_counts_equal_those_of_the_pipeline(preset, texts):
    tokenizer = pipeline(preset)
    expected = Counter()
    for text in [texts[0], *texts[1:] * 3]:
        normalized = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
        expected.update(word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(normalized))
    array = pa.array(texts, pa.large_string())
    assert PRESETS[preset].count([(array[:1], 1), (array[1:], 3)], tokenizer) == dict(expected)


@pytest.mark.parametrize("preset", PRESETS)
@given(texts=TEXTS)
def test_counts_equal_those_of_the_pipeline_on_whole_documents(preset, texts):
    assert_counts_equal_those_of_the_pipeline(preset, texts)


@given(texts=TEXTS)
def test_counts_hold_where_the_engine_takes_over_the_splitting(texts):
    with mock.patch("shardsmith.tokenizer.training.words.SMALL_SAMPLE_BYTES", len(texts[0].encode()) + 1):
        assert_counts_equal_those_of_the_pipeline("gpt", texts)


@pytest.mark.parametrize("preset", ["gpt", "bert"])
def test_a_run_without_spaces_is_cut_up_and_kept(preset):
    words = PRESETS[preset].count([(pa.array(["acgtt" * 9000], pa.large_string()), 1)], pipeline(preset))
    assert max(map(len, words)) == LONGEST_WORD
    assert sum(len(word) * count for word, count in words.items()) == 45_000


def test_the_rarest_words_give_way_whatever_their_order():
    words = {f"w{number:03}": 1 + (number < 10) for number in range(100)}
    kept = commonest(words, 200)
    assert len(kept) == 50
    assert sum(kept.values()) == 60
    assert kept == commonest(dict(reversed(words.items())), 200)
