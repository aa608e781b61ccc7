"""Labels, stretches that stay whole, repeats, and the record of where each document went."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.masking import BOS, EOS, TOY, UNK, Masked, distinct_documents, toy_vocabulary

from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged
from shardsmith.loader.collator import Collator
from shardsmith.rows.documents import Stretches
from shardsmith.verify.structure import Structure

PACKINGS = ("none", "concatenate", "best_fit")
DECODERS = [
    {"name": "tokens"},
    {"name": "tokens", "add_bos": True, "add_eos": True, "pad": True},
    *({"name": "causal", "packing": packing, "add_bos": bos} for packing in PACKINGS for bos in (None, True)),
]
each_decoder = pytest.mark.parametrize("mode", DECODERS, ids=lambda mode: "-".join(map(str, mode.values())))
OVERFLOWS = st.sampled_from(["split", "truncate", "drop"])
VOCABULARIES = st.sampled_from([TOY, toy_vocabulary(bos=EOS, pad=None, prefix=[], suffix=[])])


def assert_accounts_add_up(masked, documents):
    counts, tokens = masked.counts, masked.counts["tokens"]
    assert counts["kept"] + sum(counts["dropped"].values()) == len(documents)
    assert tokens["kept"] + sum(counts["tokens_dropped"].values()) == sum(map(len, documents))
    ledger = masked.maker.ledger
    fates = Counter(ledger.fate_names[fate] for fate in ledger.fates)
    assert fates == counts["dropped"] | counts["documents"]


@each_decoder
@settings(max_examples=30)
@given(
    st.lists(st.lists(st.booleans(), min_size=1, max_size=30), min_size=1, max_size=12), st.integers(4, 16), OVERFLOWS
)
def test_conversations_keep_their_ids_and_labels(mode, trained, length, overflow):
    documents = distinct_documents(list(map(len, trained)))
    masked = Masked(documents, trained=trained, length=length, overflow=overflow, **mode)

    pieces = []
    for ids, flags in zip(documents, trained, strict=True):
        labels = [token if flag else -100 for token, flag in zip(ids, flags, strict=True)]
        starts = {"split": range(0, len(ids), length), "truncate": [0], "drop": [0] * (len(ids) <= length)}[overflow]
        pieces += [
            (ids[at : at + length], labels[at : at + length]) for at in starts if any(flags[at + 1 : at + length])
        ]
    found = []
    for block in masked.blocks:
        rows = Structure(masked.builder, text_holds_special=False, labelled=True).check(block)
        lengths = rows["seq_lengths"].values if "seq_lengths" in rows else rows["input_ids"].lengths
        columns = (Ragged.from_lengths(rows[name].values, lengths).tolist() for name in ("input_ids", "labels"))
        found += zip(*columns, strict=True)
    assert sorted(found) == pieces
    assert masked.counts["tokens"]["kept"] == sum(len(ids) for ids, _ in pieces)
    assert masked.counts["tokens"].get("trained", 0) == sum(label != -100 for _, labels in pieces for label in labels)
    assert set(masked.counts["dropped"]) <= {"no_labels", "overflow"}
    assert_accounts_add_up(masked, documents)


def test_a_model_gets_the_labels_of_conversations_even_when_they_are_truncated():
    trained = [[False, False, True, True], [True, False, True]]
    masked = Masked([[BOS, 7, 8, EOS], [9, 10, 11]], trained=trained, name="causal", length=8)
    rows = [{name: masked[name][0] for name in masked.blocks[0]}]
    assert Collator(masked.builder)(rows)["labels"].tolist() == [[-100, -100, 8, EOS, -100, -100, 11, -100]]
    assert Collator(masked.builder, max_length=3)(rows)["labels"].tolist() == [[-100, -100, 8]]


def test_plain_documents_beside_conversations_are_trained_throughout():
    masked = Masked([[7, 8]], name="causal", length=6, labelled=True)
    assert masked["labels"] == [[BOS, 7, 8, EOS, -100, -100]]
    conversation = Masked([[7, 8]], trained=[[False, True]], name="causal", length=6)
    assert [(name, column.values.dtype) for name, column in masked.blocks[0].items()] == [
        (name, column.values.dtype) for name, column in conversation.blocks[0].items()
    ]


def test_an_objective_with_masks_refuses_conversations():
    with pytest.raises(UserError, match="take `tokens` or `causal`"):
        Masked([[7, 8]], trained=[[False, True]], name="mlm")


@each_decoder
@settings(max_examples=40)
@given(
    st.lists(st.lists(st.tuples(st.integers(1, 14), st.booleans()), min_size=1, max_size=4), min_size=1, max_size=8),
    st.integers(6, 16),
    OVERFLOWS,
    VOCABULARIES,
)
def test_a_stretch_that_fits_lies_in_one_row(mode, parts, length, overflow, vocabulary):
    documents = distinct_documents([sum(size for size, _ in own) for own in parts])
    sizes, is_stretch = np.array([part for own in parts for part in own]).T
    whole = Stretches((np.cumsum(sizes) - sizes)[is_stretch == 1], sizes[is_stretch == 1])
    masked = Masked(documents, vocabulary, whole=whole, length=length, overflow=overflow, **mode)

    ids, rows = [token for own in documents for token in own], masked.restored
    row_of = {token: number for number, row in enumerate(rows) for token in row}
    for start, size in zip(*whole, strict=True):
        if size <= masked.builder.longest_document:
            stretch = ids[start : start + size]
            assert len({row_of.get(token) for token in stretch}) == 1
            if masked.builder.closes and stretch[-1] in row_of and any(stretch[-1] == own[-1] for own in documents):
                assert (stretch[-1], EOS) in pairwise(rows[row_of[stretch[-1]]])
    text = sorted(token for row in rows for token in row if token not in (BOS, EOS))
    assert len(text) == masked.counts["tokens"]["kept"]
    assert overflow != "split" or text == ids
    assert_accounts_add_up(masked, documents)
    for block in masked.blocks:
        Structure(masked.builder, text_holds_special=True).check(block)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name", ["causal", "mlm", "span"])
@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 4)), min_size=1, max_size=15), OVERFLOWS)
def test_repeats_are_stored_whole_and_counted_apart(name, packing, cases, overflow):
    lengths, times = zip(*cases, strict=True)
    documents, members = distinct_documents(lengths), np.repeat(range(len(times)), times)
    masked = Masked(documents, members=members, name=name, packing=packing, length=24, overflow=overflow)
    once = Masked(documents, name=name, packing=packing, length=24, overflow=overflow)

    kept = {token for row in once.restored for token in row} - {BOS, EOS}
    expected = {token: count for ids, count in zip(documents, times, strict=True) for token in ids if token in kept}
    assert Counter(token for row in masked.restored for token in row if token in kept) == expected
    assert masked.counts["tokens"]["kept"] == len(kept)
    assert masked.counts["tokens"].get("repeated", 0) == sum(expected.values()) - len(kept)
    assert masked.counts.get("repeated", 0) == sum(expected[ids[0]] - 1 for ids in documents if kept & {*ids})
    assert_accounts_add_up(masked, documents)


@pytest.mark.parametrize("packing", ["concatenate", "best_fit"])
def test_each_repeat_has_its_own_masks_and_neighbours(packing):
    documents = distinct_documents(range(20, 100))
    masked = Masked(documents, members=[*range(80)] * 3, name="mlm", length=256, packing=packing)
    rows = masked.maker.documents_of_rows("train").tolist()
    assert all(len(set(row)) == len(row) for row in rows)
    assert len({frozenset(row) for row in rows}) > 0.9 * len(rows)
    times_hidden = Counter(label for row in masked["labels"] for label in row if label != -100)
    assert sum(times == 1 for times in times_hidden.values()) > 0.8 * len(times_hidden)


def test_a_repeated_document_with_nothing_to_mask_is_dropped_once():
    documents = [[UNK], [7, 8, UNK, UNK]]
    masked = Masked(documents, members=[0, 0, 1, 1], name="mlm", length=4)
    assert (masked.counts["dropped"], masked.counts["tokens_dropped"]) == ({"unmaskable": 1}, {"unmaskable": 3})
    assert (masked.counts["repeated"], masked.counts["tokens"]["repeated"]) == (1, 2)
    assert masked.maker.documents_of_rows("train").tolist() == [[1], [1]]


def test_the_ledger_knows_what_became_of_each_document():
    ledger = Masked([[7, 8], [9], [], [10, 11]], members=[0, 1, 2], name="tokens", min_tokens=2).maker.ledger
    ledger.drop_whole("any filter", np.array([3]))
    assert [ledger.fate_names[fate] for fate in ledger.fates] == ["train", "min_tokens", "no_tokens", "any filter"]
