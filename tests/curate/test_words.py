import runpy
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import REPOSITORY
from support.curating import FRAGMENTS

from shardsmith.core.texts import from_strings
from shardsmith.curate.characters import as_written, hash_as_written, normalised
from shardsmith.curate.words import split_words

plain_words = runpy.run_path(REPOSITORY / "benchmarks/baselines/plain_splitter.py")["split_into_words"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS[:-2]) | st.text(max_size=3), max_size=12).map("".join)


@given(st.lists(TEXTS, max_size=5))
def test_the_kernel_splits_as_plain_python_does(texts):
    words, expected = split_words(from_strings(texts), as_written()), [plain_words(text) for text in texts]
    assert np.diff(words.offsets).tolist() == [len(own) for own in expected]
    assert words.hashes.tolist() == [hash_as_written(word) for own in expected for word in own]
    assert words.lengths.tolist() == [len(word) for own in expected for word in own]


def normal_words(text):
    return split_words(from_strings([text]), normalised(), only_hashes=True).hashes.tolist()


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("“Don’t,” she said—twice…", "don t she said twice"),
        ("STRASSE Straße ﬁn Ｆｕｌｌ１２", "strasse strasse fin full12"),
        ("Café cafe\u0301 İSTANBUL ılık", "cafe cafe istanbul ilik"),
        ("ΟΔΟΣ οδός", "οδοσ οδοσ"),
        ("hy\xadphen \u200d\ufeff a\u200bb", "hyphen a b"),
        ("今天，天气\n很好。OK", "今 天 天 气 很 好 ok"),
        ("한국어 がぎ", unicodedata.normalize("NFD", "한국어 が ぎ")),
        ("🙂 ?!", ""),
    ],
)
def test_normalised_words_forget_only_the_form(text, plain):
    assert normal_words(text) == [hash_as_written(word) for word in plain.split()]


def test_digits_and_vowel_signs_count():
    assert normal_words("page 12") != normal_words("page 13")
    assert normal_words("कुल") != normal_words("कल")
