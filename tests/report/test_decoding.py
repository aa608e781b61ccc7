from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpus import BERT, GPT2, ROBERTA, T5, paragraphs
from support.masking import Masked, real_tokenizer
from tokenizers import Tokenizer, decoders, models

from shardsmith.core.ragged import Ragged
from shardsmith.report.decoding import Decoder, decode_row

MIXED = "Größe don't 日本語のテキスト 🎉🎉 naïve,\n\ttabbed  twice \ufffd. "


@pytest.fixture(scope="module")
def decoder_of(tmp_path_factory):
    @cache
    def load(name):
        folder = tmp_path_factory.mktemp("tokenizer")
        real_tokenizer(name)[0].backend_tokenizer.save(str(folder / "tokenizer.json"))
        return Decoder(folder)

    return load


def make(hub_name, texts, **objective):
    tokenizer, vocabulary = real_tokenizer(hub_name)
    return Masked(tokenizer(texts, add_special_tokens=False)["input_ids"], vocabulary, **objective)


def first_row(masked):
    return {name: column.slice(0, 1) for name, column in masked.blocks[0].items()}


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize(
    ("name", "objective"),
    [(BERT, "mlm"), (BERT, "tokens"), (ROBERTA, "mlm"), (GPT2, "causal"), (T5, "span"), (T5, "causal")],
)
@settings(max_examples=15)
@given(text=st.text(max_size=40), seed=st.integers(0, 99))
def test_fragments_spell_what_the_tokenizer_decodes(decoder_of, name, objective, pad, text, seed):
    masked = make(name, [MIXED + text], seed=seed, name=objective, length=256, pad=pad)
    (ids,), (hidden,) = masked.restored, masked.hidden
    row = decode_row(first_row(masked), masked.builder, decoder_of(name), 1000)
    reference = real_tokenizer(name)[0].backend_tokenizer.decode(ids, skip_special_tokens=False)
    assert "".join(fragment.text for fragment in row.fragments) == reference
    assert (row.masked, row.padding, row.left_out) == (sum(hidden), masked.counts["tokens"]["padding"], 0)


def test_each_fate_of_a_token_is_told_apart(decoder_of):
    tokenizer, _ = real_tokenizer(BERT)
    inputs = tokenizer.convert_tokens_to_ids(["[CLS]", "the", "[MASK]", "banana", "on", "mat", "[MASK]", "[SEP]"])
    cat, sat, on, plural = tokenizer.convert_tokens_to_ids(["cat", "sat", "on", "##s"])
    labels = [-100, -100, cat, sat, on, -100, plural, -100]
    row = {"input_ids": Ragged.from_lists([inputs]), "labels": Ragged.from_lists([labels])}
    fragments = decode_row(row, make(BERT, ["a"], name="mlm").builder, decoder_of(BERT), 100).fragments
    assert [fragment for fragment in fragments if fragment.text != " "] == [
        ("special", "[CLS]", ""),
        ("text", " the", ""),
        ("masked", "cat", ""),
        ("random", "sat", "banana"),
        ("unchanged", "on", ""),
        ("text", " mat", ""),
        ("masked", "s", ""),
        ("special", "[SEP]", ""),
    ]


def test_a_character_is_marked_whole_if_one_of_its_bytes_is_masked(decoder_of):
    tokenizer, vocabulary = real_tokenizer(ROBERTA)
    ids = tokenizer("a🎉b")["input_ids"]
    inputs, labels = list(ids), [-100] * len(ids)
    inputs[3], labels[3] = vocabulary.mask, ids[3]
    row = {"input_ids": Ragged.from_lists([inputs]), "labels": Ragged.from_lists([labels])}
    fragments = decode_row(row, make(ROBERTA, ["a"], name="mlm").builder, decoder_of(ROBERTA), 100).fragments
    assert [fragment[:2] for fragment in fragments[1:-1]] == [("text", "a"), ("masked", "🎉"), ("text", "b")]


def test_marked_spans_are_those_of_the_labels(decoder_of):
    masked = make(T5, [" ".join(paragraphs()[5].split()[:80])], name="span")
    tokenizer, vocabulary = real_tokenizer(T5)
    spans = []
    for token in masked["labels"][0][:-1]:
        spans += [[]] if token in vocabulary.sentinels else []
        spans[-1].append(token)
    fragments = decode_row(first_row(masked), masked.builder, decoder_of(T5), 1000).fragments
    marked = [fragment.text.strip() for fragment in fragments if fragment.kind == "masked"]
    assert marked == [tokenizer.backend_tokenizer.decode(span[1:]).strip() for span in spans]


def test_a_long_row_is_cut(decoder_of):
    masked = make(GPT2, [" word" * 5000], name="tokens")
    row = decode_row(first_row(masked), masked.builder, decoder_of(GPT2), 10)
    assert (row.fragments, row.ids, row.left_out) == ([("text", " word" * 10, "")], 5000, 4990)


@pytest.mark.parametrize(
    ("decoder", "pieces", "texts"),
    [
        (None, ["a", "b"], ["a", " b"]),
        (decoders.BPEDecoder("</w>"), ["a", "b</w>", "c</w>"], ["a", "b", " c"]),
        (decoders.ByteFallback(), ["a", "<0xE2>", "<0x82>", "<0xAC>", "<0xC3>", "<0xA9>"], ["a", "€", "é"]),
    ],
)
def test_other_decoders(tmp_path, decoder, pieces, texts):
    tokenizer = Tokenizer(models.BPE({piece: token for token, piece in enumerate(pieces)}, []))
    tokenizer.decoder = decoder
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert [text for _, text in Decoder(tmp_path).units(list(range(len(pieces))))] == texts
