import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.curating import random_words

from shardsmith.core.errors import UserError
from shardsmith.core.texts import from_strings
from shardsmith.curate import contamination
from shardsmith.curate.characters import normalised
from shardsmith.curate.words import split_words


def scan(texts, items, files=None, shortest=5, longest=13):
    files = np.array(files or [0] * len(items))
    index, too_short = contamination.build_index([from_strings(items)], files, shortest, longest)
    hits = contamination.find_hits(split_words(from_strings(texts), normalised(), only_hashes=True), index)
    return list(zip(hits.rows.tolist(), hits.items.tolist(), strict=True)), too_short.tolist()


WORDS = st.lists(st.sampled_from("abc"), max_size=9)


@given(st.lists(WORDS, max_size=6), st.lists(WORDS, max_size=6))
def test_hits_are_those_of_a_plain_search(texts, items):
    def shares(text, item):
        runs = ["".join(item[start : start + 4]) for start in range(max(len(item) - 3, 1))]
        return len(item) >= 2 and any(run in "".join(text) for run in runs)

    files = [number // 2 for number in range(len(items))]
    hits, too_short = scan([" ".join(text) for text in texts], [" ".join(item) for item in items], files, 2, 4)
    pairs = [(row, number) for row, text in enumerate(texts) for number, item in enumerate(items) if shares(text, item)]
    assert set(hits) <= set(pairs)
    assert sorted((row, files[item]) for row, item in hits) == sorted({(row, files[item]) for row, item in pairs})
    assert too_short == [len(item) < 2 for item in items]


def test_every_planted_item_is_found_and_no_near_miss():
    rng = random.Random(0)
    items = [random_words(rng, rng.randint(5, 40)) for _ in range(500)]
    planted = ["Quiz: “" + ",\n".join(item[-13:]).upper() + "”? Yes." for item in items]
    misses = [" ".join(item[-13:][1:]) for item in items]
    assert scan(planted + misses, [" ".join(item) for item in items])[0] == [(row, row) for row in range(500)]


def test_digits_count_and_chinese_needs_no_spaces():
    items = ["Tom has 3 apples and buys 4 more", "小明有三个苹果，又买了四个，现在一共有几个？"]
    texts = ["Tom has 5 apples and buys 4 more", "题目：小明有三个苹果 又买了四个 现在"]
    assert scan(texts, items)[0] == [(1, 1)]


def test_too_large_a_benchmark_is_refused(monkeypatch):
    monkeypatch.setattr(contamination, "MOST_RUNS", 10)
    with pytest.raises(UserError, match="partition: test"):
        scan([], ["word " * 30])
