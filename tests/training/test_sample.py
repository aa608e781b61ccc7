from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import documents
from support.training import Corpus

from shardsmith.core.errors import UserError
from shardsmith.core.labels import TRAIN
from shardsmith.core.texts import to_strings
from shardsmith.pipeline.stages import Partition
from shardsmith.store.labels import read_labels
from shardsmith.store.segments import read_texts
from shardsmith.tokenizer.training.documents import DOCUMENT, lowest_draws

# Documents of 40 bytes and of 4,000, in sources of 120 and 240 kB.
SOURCES = {
    "short": [f"s{number:05} ".ljust(40, "s") for number in range(3000)],
    "long": [f"l{number:04} " + "é " * 1331 + "l" for number in range(60)],
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("sample"), SOURCES, chunk_bytes=30_000)


def sampled(corpus, **train):
    """For each source, how many times each text is in the sample."""
    found = {}
    for name, portion in corpus.sample(**train).items():
        found[name] = Counter()
        for texts, times in portion.texts():
            for text in texts.to_pylist():
                found[name][text] += times
    return found


def size(counted):
    return sum(len(text.encode()) * times for text, times in counted.items())


@pytest.mark.parametrize("caps", [{}, {"max_mb": 0.01}, {"max_documents": 100}])
@pytest.mark.parametrize(
    ("mix", "short_share"),
    [
        ({}, 1 / 3),
        ({"weights": {"short": 45, "long": 55}}, 0.45),
        ({"alpha": 0.2}, 1 / (1 + 2**0.2)),
        ({"alpha": 0}, 0.5),
    ],
)
def test_shares_are_of_text_and_hold_under_either_cap(corpus, mix, short_share, caps):
    sample = sampled(corpus, **mix, **caps)
    total = size(sample["short"]) + size(sample["long"])
    assert size(sample["short"]) / total == pytest.approx(short_share, abs=0.02)
    if "max_mb" in caps:
        assert 9_990 <= total <= 10_001
    if "max_documents" in caps:
        assert 98 <= len(sample["short"]) + len(sample["long"]) <= 100


def test_the_account_tells_shares_and_repeats(corpus):
    mix = {"weights": {"short": 9, "long": 1}}
    sample = sampled(corpus, **mix)
    account = corpus.train(**mix).manifest.training
    short, long = account["sources"]["short"], account["sources"]["long"]
    assert (short["share_asked"], long["share_asked"]) == (0.9, 0.1)
    assert (short["bytes"], long["bytes"]) == (size(sample["short"]), size(sample["long"]))
    assert short["share_achieved"] == pytest.approx(short["bytes"] / account["bytes"])
    assert short["repeats"] == pytest.approx(2.7, abs=0.1)
    assert long["repeats"] == pytest.approx(0.15, abs=0.02)
    assert {times for text, times in sample["short"].items() if len(text) == 40} == {2, 3}


def test_with_no_weights_a_small_corpus_gives_each_train_document_once(corpus):
    for name, counted in sampled(corpus).items():
        train = Counter()
        build = corpus.build("partition")
        for labelled in build[Partition].manifest.sources[name].chunks:
            kept = np.flatnonzero(read_labels(build.cache, labelled).codes == TRAIN)
            train.update(to_strings(read_texts(build.cache, labelled.chunk).take(kept)))
        assert counted == train
        assert len(train) < len(SOURCES[name])


def test_the_sample_follows_the_seed_and_not_the_chunks_or_the_order(corpus, tmp_path):
    other = Corpus(tmp_path, {name: texts[::-1] for name, texts in SOURCES.items()})
    assert sampled(other, max_mb=0.05) == sampled(corpus, max_mb=0.05) != sampled(corpus, max_mb=0.05, seed=1)


def test_a_held_out_source_has_no_part_in_the_mix(tmp_path):
    corpus = Corpus(tmp_path, {"a": documents(50), "b": documents(50, 1)}, {"b": "valid"})
    assert list(sampled(corpus, weights={"a": 1, "b": 5})) == ["a"]


def test_no_train_documents_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no train documents"):
        sampled(Corpus(tmp_path, {"a": documents(5)}, {"a": "test"}))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)), max_size=9), max_size=9),
    st.integers(1, 30),
    st.integers(1, 99),
)
def test_lowest_draws_equals_one_big_sort(batches, max_documents, enough_bytes):
    expected = []
    for pair in sorted((pair for batch in batches for pair in batch), key=lambda pair: pair[0]):
        if len(expected) < max_documents and sum(length for _, length in expected) < enough_bytes:
            expected.append(pair)
    arrays = [np.array([(draw, 0, length, 0, 0, 0) for draw, length in batch], DOCUMENT) for batch in batches]
    assert lowest_draws(arrays, max_documents, enough_bytes)[["draw", "bytes"]].tolist() == expected
