"""Our merge loop against the trainer of `tokenizers`."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import paragraphs
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from shardsmith.tokenizer.training import merging
from shardsmith.tokenizer.training.learners import _merge


def merged_plainly(words, first, size, marker):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=first, continuing_subword_prefix=marker, show_progress=False
    )
    tokenizer.train_from_iterator((f"{word} " * count for word, count in words.items()), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(merge) for merge in model["merges"]]


def first_tokens(characters, marker):
    return list(dict.fromkeys([*characters, *(marker + character for character in characters)]))


# Few letters make for ties, runs such as "aaa", and pairs that overlap.
@pytest.mark.parametrize("form", ["interpreted", "compiled"])
@given(
    words=st.dictionaries(st.text("aab𝄞", min_size=1, max_size=14), st.integers(1, 4), max_size=12),
    size=st.integers(1, 70),
    marker=st.sampled_from(["", "##"]),
)
def test_tokens_and_merges_are_those_of_tokenizers(form, words, size, marker):
    first = first_tokens("ab𝄞", marker)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "_merge", getattr(merging._merge, form))
        assert _merge(words, first, size, marker) == merged_plainly(words, first, size, marker)


def test_wordpieces_of_prose_are_those_of_tokenizers():
    words = Counter(word for text in paragraphs() for word in text.replace("#", "").split())
    first = first_tokens(sorted(set("".join(words))), "##")
    assert _merge(words, first, 8000, "##") == merged_plainly(words, first, 8000, "##")


def test_counts_beyond_32_bits():
    assert _merge({"ab": 2**32 + 1, "ba": 2}, ["a", "b"], 3)[1] == [("a", "b")]
