from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import write_csv
from support.labelling import label_files, numbered

from shardsmith.core.errors import UserError
from shardsmith.core.labels import DUPLICATE, LEAK
from shardsmith.partition import copies
from shardsmith.partition.shares import DRAWS, Thresholds


@pytest.fixture
def label(tmp_path):
    """Split and partition sources, each given as (texts, assigned partition). Return (text, label) pairs, and notes."""

    def run(*sources, **options):
        paths = [write_csv(tmp_path / f"{number}.csv", texts) for number, (texts, _) in enumerate(sources)]
        entries = [{"path": str(path), "partition": side} for path, (_, side) in zip(paths, sources, strict=True)]
        return label_files(tmp_path, entries, **options)

    return run


def test_shares_are_met_and_a_document_keeps_its_side(label):
    shares = {"valid": 0.2, "test": 0.1}
    small, notes = label((numbered(5000), None), partition=shares)
    sizes = Counter(side for _, side in small)
    assert sizes["valid"] == pytest.approx(1000, abs=90) and sizes["test"] == pytest.approx(500, abs=70) and not notes

    grown, _ = label((numbered(9000)[::-1], None), (numbered(50), None), partition=shares, seed=7, chunk_mb=0.03)
    assert set(small) < set(grown) and len(set(grown)) == 9000

    wider, _ = label((numbered(5000), None), partition={"valid": 0.3, "test": 0.1})
    assert {pair for pair in small if pair[1] != "train"} < set(wider)
    reseeded, _ = label((numbered(5000), None), partition={**shares, "seed": 1})
    assert sum(side == "valid" for _, side in set(small) & set(reseeded)) == pytest.approx(200, abs=50)


def test_test_beats_valid_beats_train(label):
    sources = (["a", "b", "c", "c"], "train"), (["b", "c", "d"], "valid"), (["c"], "test")
    expected = ["train", "leak", "leak", "leak", "valid", "leak", "valid", "test"]
    assert [side for _, side in label(*sources)[0]] == expected
    assert "leak" not in dict(label(*sources, partition={"keep_leaks": True})[0][:4]).values()


def test_a_source_assigned_to_valid_takes_its_texts_from_a_hashed_one(label):
    pairs, _ = label((numbered(200), None), (numbered(3), "valid"))
    assert Counter(side for _, side in pairs) == {"train": 197, "leak": 3, "valid": 3}


def test_groups_stay_together_and_a_text_in_two_of_them_does_not_leak(tmp_path):
    rows = [f"host{number % 50},page {number}" for number in range(1000)] + [f"host{host},footer" for host in range(50)]
    (tmp_path / "pages.csv").write_text("\n".join(["host,text", *rows]))
    pairs, _ = label_files(tmp_path, [str(tmp_path / "pages.csv")], partition={"valid": 0.3, "group_by": "host"})
    sides = defaultdict(set)
    for number, (_, side) in enumerate(pairs[:1000]):
        sides[number % 50].add(side)
    assert {frozenset(found) for found in sides.values()} == {frozenset({"train"}), frozenset({"valid"})}
    assert {side for _, side in pairs[1000:]} == {"valid", "leak"}


def test_a_tiny_corpus_fills_every_partition_and_says_so(label):
    pairs, notes = label((["a", "b", "c"] * 2, None), partition={"valid": 0.001, "test": 0.001})
    assert sorted(side for _, side in set(pairs)) == ["test", "train", "valid"]
    assert len(notes) == 2 and "valid" in notes[0]


def test_a_corpus_with_no_text_is_refused(label):
    with pytest.raises(UserError, match="no text"):
        label(([""], None))


@given(st.sets(st.integers(0, 2**64 - 1), min_size=3, max_size=12), st.floats(0.001, 0.6), st.floats(0.001, 0.39))
def test_three_documents_always_fill_three_partitions(draws, valid, test):
    draws = np.array(sorted(draws), np.uint64)
    thresholds = Thresholds(int(valid * DRAWS), DRAWS - int(test * DRAWS))
    thresholds = thresholds.filled({0, 1, 2}, [draws[::2], draws[1::2]])
    assert set(thresholds.label(draws)) == {0, 1, 2}


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20), st.integers(0, 2)), min_size=1, max_size=60),
    st.booleans(),
    st.booleans(),
)
def test_copies_match_a_plain_loop(documents, dedup, sliced):
    hashes = np.array([document[:2] for document in documents], np.uint64)  # many share half of their hash
    labels = np.array([document[2] for document in documents], np.uint8)
    expected, seen = [], set()
    for high, low, side in documents:
        if side < max(other[2] for other in documents if other[:2] == (high, low)):
            expected.append(LEAK)
        else:
            expected.append(DUPLICATE if dedup and (high, low) in seen else side)
            seen.add((high, low))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copies, "DOCUMENTS_SORTED_WHOLE", 0 if sliced else 100)
        found = list(copies.label_copies(labels, lambda: np.array_split(hashes, 3), dedup, leaks=True))
    assert labels.tolist() == expected
    gone, originals, _ = map(np.concatenate, zip(*found, strict=True))
    assert sorted(gone) == np.flatnonzero(labels >= DUPLICATE).tolist()
    assert np.array_equal(hashes[gone], hashes[originals]) and (labels[originals] < DUPLICATE).all()
