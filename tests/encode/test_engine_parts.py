"""The engine's parts, each against the reference's own, where a small vocabulary would hide a difference."""

import random
import sys
import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.awkward import awkward_strings
from support.corpus import BERT, T5
from support.tokenizer_zoo import BLOOM_WORDS, DEEPSEEK_WORDS, GPT4O_WORDS, QWEN_WORDS, TIKTOKEN_WORDS, saved
from tokenizers import Regex, pre_tokenizers

from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.encode.cutting import SPLIT_AT_SPACES, Cuts, into_passages
from shardsmith.encode.engine.normalizing import rewrite_of
from shardsmith.encode.engine.seams import between_matches, cut_at
from shardsmith.encode.engine.splitting import Matcher, Split
from shardsmith.encode.engine.stages import Unsupported, chain
from shardsmith.encode.engine.trie import NOTHING, build_trie, look_up
from shardsmith.encode.engine.word_cache import WordCache
from shardsmith.encode.pipeline import GPT2_WORDS, Pipeline
from shardsmith.encode.reference import normalizer_of

BEHAVIORS = {
    "Isolated": "isolated",
    "Removed": "removed",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
}


def words_by(stages, texts):
    """Each word is given its own bytes and an end mark as its ids."""
    ids = chain(stages, lambda words: words.wrap([], [0xFF]))(from_strings(texts))
    return [[word.decode() for word in bytes(row).split(b"\xff")[:-1]] for row in ids.tolist()]


def expected_words(pattern, texts, behavior="Isolated", invert=False):
    split = pre_tokenizers.Split(Regex(pattern), BEHAVIORS[behavior], invert)
    return [[word for word, _ in split.pre_tokenize_str(text)] for text in texts]


def assert_splits_alike(pattern, texts, behavior="Isolated", invert=False):
    matcher = Matcher(pattern)
    assert words_by([Split(matcher, behavior, invert)], texts) == expected_words(pattern, texts, behavior, invert)
    at_seams = lambda then, texts: cut_at(between_matches([matcher]), then, texts)  # noqa: E731
    assert words_by([at_seams, Split(matcher)], texts) == expected_words(pattern, texts)


@pytest.mark.parametrize("pattern", [GPT2_WORDS, QWEN_WORDS, GPT4O_WORDS, TIKTOKEN_WORDS, BLOOM_WORDS, *DEEPSEEK_WORDS])
def test_patterns_in_use_split_as_the_reference_does(pattern):
    assert_splits_alike(pattern, awkward_strings(1000, extra=["'ſ", "'l", "'Ll", "aB", "ABc"]))


def random_pattern(rng, depth=0):
    def item():
        if rng.random() < 0.15:
            return rng.choice([r"(?!\S)", "(?=a)", "(?!é)", "$"])
        if depth < 2 and rng.random() < 0.2:
            return f"(?:{random_pattern(rng, depth + 1)})" + rng.choice(["", "?", "+", "*?"])
        one = rng.choice(["a", "b", "é", " ", r"\s", r"\p{L}", "[^a]", r"[b\d]", "."])
        return one + rng.choice(["", "", "", "?", "*", "+", "+", "+?", "??", "{2}", "{1,3}", "{2,}", "++", "?+"])

    return "|".join("".join(item() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3)))


def test_random_patterns_split_as_the_reference_does_or_are_refused(count=300, seed=0):
    rng, taken = random.Random(seed), 0
    for _ in range(count):
        texts = ["".join(rng.choices("aaabbé  \n1!", k=rng.randrange(12))) for _ in range(40)]
        try:
            assert_splits_alike(random_pattern(rng), texts, rng.choice(list(BEHAVIORS)), rng.random() < 0.3)
            taken += 1
        except Unsupported:
            pass
    assert taken > count / 3


@pytest.mark.parametrize(
    "pattern", [r"\bx", "^a", "(?<=a)b", r"(a)\1", "a*", "(?>a+)b", "(?i:ss)", "(?!ab)a", "a{1,3}+"]
)
def test_a_pattern_that_is_not_understood_is_refused(pattern):
    with pytest.raises(Unsupported, match="pattern"):
        Matcher(pattern)


@pytest.mark.parametrize("pattern", sorted(SPLIT_AT_SPACES))
def test_the_listed_patterns_may_be_cut_at_lone_spaces(pattern):
    text = " ".join(awkward_strings(1500))
    passages = to_strings(into_passages(from_strings([text]), Cuts.AT_LONE_SPACES, size=1))
    assert len(passages) > 200
    assert [word for words in expected_words(pattern, passages) for word in words] == expected_words(pattern, [text])[0]


@pytest.mark.parametrize("kind", ["NFC", "NFKC", "NFKD", BERT, T5])
def test_characters_are_normalized_as_the_reference_does_beside_those_that_they_may_join(kind, stride=97):
    step = Pipeline.load(saved(kind)[1]).normalizers[0] if kind in (BERT, T5) else {"type": kind}
    characters = [chr(code) for code in range(0, sys.maxunicode, stride) if not 0xD800 <= code <= 0xDFFF]
    characters = [one for one in characters if one < "\U00020000" or unicodedata.category(one) not in ("Cn", "Co")]
    neighbours = ["a", "ª", "\u0301", "\u0334", "\r", "\n", "\u1100", "\u1161", "가", "\u0958", "\u094d", "ｶ"]
    texts = [one + one.join(neighbours) + one + one for one in characters]
    found = to_strings(rewrite_of(step)(from_strings(texts)))
    normalize = normalizer_of(step)
    assert [text[0] for text, normal in zip(texts, found, strict=True) if normal != normalize(text)] == []


@pytest.mark.parametrize("id_type", [np.uint16, np.int32])
def test_a_cache_that_keeps_filling_up_gives_each_word_its_own_ids(id_type):
    rng, cache, asked = random.Random(0), WordCache(np.dtype(id_type), slot_bits=8), []
    pool = ["".join(rng.choices("ab\0", k=rng.choice([0, 1, 7, 8, 9, 15, 16, 17, 300]))) for _ in range(500)]

    def encode(words):
        asked.append(len(words))
        return Ragged.from_lists([[*word.encode(), 1] * ((len(word) + 1) % 3) for word in to_strings(words)], id_type)

    for size in (0, 1, 5000, 100):
        words = from_strings(rng.choices(pool, k=size))
        assert cache(encode, words).tolist() == encode(words).tolist()
    asked.clear()
    cache(encode, from_strings(["common"] * 1000))
    assert asked == [1]
    assert cache._words.nbytes + cache._ids.nbytes < 500_000


@settings(max_examples=50)
@given(keys=st.sets(st.text(max_size=4), max_size=60), others=st.lists(st.text(max_size=4), max_size=10))
def test_a_trie_holds_its_keys_and_no_others(keys, others):
    values = {key: index for index, key in enumerate(sorted(keys))}
    trie, asked = build_trie(values), [*values, *others]
    texts = from_strings(asked)
    found = [look_up(trie, texts.values, start, stop) for start, stop in pairwise(texts.offsets)]
    assert found == [values.get(key, NOTHING) for key in asked]
