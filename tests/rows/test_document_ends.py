"""What a causal model is really trained on: each label, together with the ids that it may look at."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import GPT2, ROBERTA, T5, paragraphs
from support.masking import BOS, EOS, Masked, distinct_documents, random_documents, toy_vocabulary
from transformers import AutoTokenizer

import shardsmith
from shardsmith.loader.collator import Collator

PACKINGS = ("none", "concatenate", "best_fit")
VOCABULARIES = {
    "own BOS": toy_vocabulary(),
    "BOS is EOS": toy_vocabulary(bos=EOS, pad=None, prefix=[], suffix=[]),
    "no BOS": toy_vocabulary(bos=None, prefix=[]),
}
WAYS = [{"isolate_documents": False}, {}, {"shape": "flat"}, {"shape": "documents"}]


def lessons(batch):
    """Each label that counts, after the id that it is predicted from."""
    for ids, labels in zip(batch["input_ids"].tolist(), batch["labels"].tolist(), strict=True):
        yield from ((seen, label) for seen, label in zip(ids, labels[1:], strict=False) if label != -100)


def rows_of(masked):
    columns = {name: masked[name] for name in masked.blocks[0]}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("kind", VOCABULARIES)
@settings(max_examples=60)
@given(lengths=st.lists(st.integers(1, 5) | st.integers(1, 60), min_size=1, max_size=20), length=st.integers(3, 24))
def test_every_beginning_and_every_end_is_trained_once_and_nothing_false(kind, packing, lengths, length):
    vocabulary, documents = VOCABULARIES[kind], distinct_documents(lengths)
    opener = BOS if kind == "own BOS" else EOS
    masked = Masked(documents, vocabulary, name="causal", length=length, packing=packing)
    true = {pair for ids in documents for pair in pairwise([opener, *ids, EOS])}
    for way in WAYS:
        taught = list(lessons(Collator(masked.builder, tensors="numpy", **way)(rows_of(masked))))
        assert sorted(label for seen, label in taught if seen == opener) == [ids[0] for ids in documents]
        assert sorted(seen for seen, label in taught if label == EOS) == [ids[-1] for ids in documents]
        assert set(taught) - true <= ({(EOS, BOS)} if way == WAYS[0] else set())
        # Only the first id of a piece that continues a document goes untrained.
        assert len(true - set(taught)) <= masked.size["rows"] - 1
    firsts = {ids[0] for ids in documents}
    assert all(after in firsts for row in masked.restored for token, after in pairwise(row) if token == opener)
    if packing != "concatenate":
        whole = [ids for ids in documents if len(ids) <= length - 2]
        assert all(any({*ids} <= {*row} for row in masked.restored) for ids in whole)


@pytest.mark.parametrize("kind", VOCABULARIES)
def test_keeping_the_ends_with_their_documents_costs_no_padding(kind):
    masked = Masked(random_documents([*range(1, 60)] * 30), VOCABULARIES[kind], name="causal", length=64)
    assert sum(len(row) < 64 for row in masked.restored) <= 1


@pytest.mark.parametrize("name", [GPT2, ROBERTA, T5])
def test_a_published_data_set_teaches_the_first_and_last_token_of_each_text(publish, name):
    texts = list(dict.fromkeys(paragraphs()[:60]))
    output = publish(
        {"text": texts}, tokenizer=name, objective={"name": "causal", "length": 64}, partition={"valid": 0}
    )
    data = shardsmith.load(output)
    documents = AutoTokenizer.from_pretrained(data.tokenizer_folder)(texts, add_special_tokens=False)["input_ids"]
    eos = data.vocabulary.eos
    opener = eos if data.vocabulary.bos is None else data.vocabulary.bos
    for collator in (data.collator(), data.collator(isolate_documents=False)):
        taught = list(lessons(collator([data[row] for row in range(len(data))])))
        assert sorted(label for seen, label in taught if seen == opener) == sorted(ids[0] for ids in documents)
        assert sorted(seen for seen, label in taught if label == eos) == sorted(ids[-1] for ids in documents)


@pytest.mark.parametrize("kind", VOCABULARIES)
@pytest.mark.parametrize(
    "objective",
    [
        {"name": "tokens", "add_eos": True},
        *({"name": name, "packing": packing} for name in ("causal", "mlm") for packing in PACKINGS),
        *({"name": "causal", "packing": packing, "add_bos": False} for packing in PACKINGS),
        *({"name": "span", "packing": packing} for packing in PACKINGS),
    ],
    ids=lambda objective: "-".join(map(str, objective.values())),
)
def test_special_tokens_that_a_text_brings_along_are_not_doubled(kind, objective):
    vocabulary, plain = VOCABULARIES[kind], distinct_documents(range(1, 40))
    bos = [] if vocabulary.bos is None else [vocabulary.bos]
    masked = Masked([[*bos, *ids, EOS] for ids in plain], vocabulary, length=16, **objective)
    assert not any(pair in ((BOS, BOS), (EOS, EOS)) for row in masked.restored for pair in pairwise(row))
    text = sorted(token for row in masked.restored for token in row if token not in (BOS, EOS))
    assert text == [token for ids in plain for token in ids]
    assert masked.counts["tokens"]["kept"] == masked.counts["tokens"]["read"] - sum(
        masked.counts["tokens_dropped"].values()
    )


def test_a_document_keeps_its_own_bos_in_the_middle_of_a_row_that_starts_with_one():
    masked = Masked([[BOS, 7, EOS]] * 2, name="causal", length=8, add_bos=True)
    assert masked.restored == [[BOS, 7, EOS, BOS, 7, EOS]]


def test_a_cut_next_to_a_special_token_of_the_text_does_not_double_it():
    masked = Masked([[7, 8, EOS, BOS, 9, 10]], name="tokens", length=5)
    assert sorted(masked.restored) == [[BOS, 7, 8, EOS], [BOS, 9, 10, EOS]]


@pytest.mark.parametrize("kind", VOCABULARIES)
@pytest.mark.parametrize("way", WAYS)
def test_the_end_of_a_turn_is_not_trained_on_the_text_of_another_conversation(kind, way):
    # The second is cut just before an end of turn, and its rest follows the first in a row.
    conversations = [[201, 202, 203, EOS, 204], [*range(101, 109), EOS, 109]]
    trained = [[True] * len(ids) for ids in conversations]
    masked = Masked(conversations, VOCABULARIES[kind], trained=trained, name="causal", length=8)
    assert [201, 202, 203, EOS, 204, EOS, 109] in masked.restored
    taught = set(lessons(Collator(masked.builder, **way)(rows_of(masked))))
    assert {(203, EOS), (EOS, 109)} <= taught <= {pair for ids in conversations for pair in pairwise(ids)}
