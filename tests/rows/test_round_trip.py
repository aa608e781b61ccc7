"""Undo each objective in plain Python, and get every token back."""

from itertools import groupby, pairwise
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.masking import BOS, EOS, PAD, Masked, distinct_documents, toy_vocabulary, undo_span

PACKINGS = ("none", "concatenate", "best_fit")
MODES = [
    {"name": "tokens"},
    *({"name": "causal", "packing": packing, "add_bos": bos} for packing in PACKINGS for bos in (True, False, None)),
    *({"name": "mlm", "packing": packing, "whole_words": words} for packing in PACKINGS for words in (True, False)),
    *({"name": "span", "packing": packing, "independent": each} for packing in PACKINGS for each in (True, False)),
]
VOCABULARIES = [toy_vocabulary(), toy_vocabulary(size=70_000)]


def undo(masked, name, pad):
    """The rows as they were before masking and padding."""
    rows = masked["input_ids"]
    if name == "causal" or pad:
        real = [sum(row) for row in masked["seq_lengths" if name == "causal" else "attention_mask"]]
        assert all(set(row[count:]) <= {PAD} for row, count in zip(rows, real, strict=True))
        rows = [row[:count] for row, count in zip(rows, real, strict=True)]
    if name in ("mlm", "span"):
        rows = list(map(undo_mlm if name == "mlm" else undo_span, rows, masked["labels"]))
    return rows


def undo_mlm(inputs, labels):
    assert set(labels[len(inputs) :]) <= {-100}
    assert set(labels) - {-100}
    assert not set(labels) & {BOS, EOS}
    return [token if label == -100 else label for token, label in zip(inputs, labels, strict=False)]


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: "-".join(map(str, mode.values())))
@settings(max_examples=30)
@given(
    lengths=st.lists(st.integers(0, 8) | st.integers(0, 150), max_size=25),
    length=st.integers(4, 70),
    pad=st.booleans(),
    overflow=st.sampled_from(["split", "split", "truncate", "drop"]),
    probability=st.sampled_from([0.01, 0.15, 0.5, 0.9]),
    vocabulary=st.sampled_from(VOCABULARIES),
    block=st.sampled_from([100, 10_000]),
)
def test_every_token_comes_back(mode, lengths, length, pad, overflow, probability, vocabulary, block):
    name, documents = mode["name"], distinct_documents(lengths)
    if name == "span" and probability == 0.9:
        length = min(length, 20)
    with patch("shardsmith.rows.maker.BLOCK_IDS", block):
        masked = Masked(
            documents, vocabulary, length=length, pad=pad, overflow=overflow, mask_probability=probability, **mode
        )
    rows = undo(masked, name, pad)
    assert rows == masked.restored
    assert not any(pair in ((BOS, BOS), (EOS, EOS)) for row in rows for pair in pairwise(row))

    longest = masked.builder.longest_document
    if overflow != "split":
        documents = [ids[:longest] for ids in documents if overflow == "truncate" or len(ids) <= longest]
    documents = [ids for ids in documents if ids]
    pieces = [list(run) for row in rows for text, run in groupby(row, lambda token: token not in (BOS, EOS)) if text]
    assert [token for piece in sorted(pieces) for token in piece] == [token for ids in documents for token in ids]
    # A piece never runs on from one document into the next, and one that fits in a row is cut only to fill a row.
    firsts = {ids[0] for ids in documents}
    assert not any(firsts & set(piece[1:]) for piece in pieces)
    if mode.get("packing") != "concatenate":
        assert all(ids in pieces for ids in documents if len(ids) <= longest)

    owner = {token: number for number, ids in enumerate(distinct_documents(lengths)) for token in ids}
    for row, numbers in zip(rows, masked.maker.documents_of_rows("train").tolist(), strict=True):
        # A row may also start with the EOS of a document that ended in another.
        found = list(dict.fromkeys(owner[token] for token in row if token in owner))
        assert [number for number in dict.fromkeys(numbers) if number in found] == found
        assert len({*numbers} - {*found}) <= (EOS in row[:2])

    stored = [len(row) for row in masked["input_ids"]]
    assert set(stored) <= ({length} if pad or name == "causal" else set(range(2, length + 1)))
    if name == "causal":
        assert sum(row.count(EOS) for row in rows) == len(documents)
        starts = {None: len(documents), True: len(rows), False: 0}[mode["add_bos"]]
        assert sum(row.count(BOS) for row in rows) == starts
        assert not mode["add_bos"] or all(row[0] == BOS for row in rows)
    else:
        assert all(row[-1] == EOS and (name == "span" or row[0] == BOS) for row in rows)

    counts, tokens = masked.counts, masked.counts["tokens"]
    assert counts["kept"] == len(documents) == sum(counts["document_lengths"].values())
    assert counts["kept"] + sum(counts["dropped"].values()) == len(lengths)
    assert tokens["kept"] == sum(map(len, documents))
    assert tokens["kept"] + sum(counts["tokens_dropped"].values()) == tokens["read"] == sum(lengths)
    assert tokens["masked"] == sum(map(sum, masked.hidden))
    assert masked.size == {"rows": len(rows), "tokens": sum(stored) - tokens["padding"]}
    if name == "span":
        assert sum(int(size) * count for size, count in counts["span_lengths"].items()) == tokens["masked"]
