import pytest
from support.corpus import BERT, GPT2, T5, XLM_ROBERTA, paragraphs
from support.masking import BOS, EOS, PAD, Masked, random_documents, real_tokenizer, toy_vocabulary

BARE = toy_vocabulary(prefix=[], suffix=[])


@pytest.mark.parametrize("name", [GPT2, BERT, T5, XLM_ROBERTA])
def test_a_tokens_row_is_what_the_tokenizer_gives(name):
    tokenizer, vocabulary = real_tokenizer(name)
    texts = paragraphs()[:50]
    masked = Masked(tokenizer(texts, add_special_tokens=False)["input_ids"], vocabulary, name="tokens")
    expected = tokenizer(texts)["input_ids"]
    assert masked["input_ids"] != expected
    assert sorted(masked["input_ids"]) == sorted(expected)


@pytest.mark.parametrize("vocabulary", [BARE, toy_vocabulary()], ids=["adds none", "adds both"])
def test_bos_and_eos_are_added_once(vocabulary):
    assert Masked([[7, 8]], vocabulary, name="tokens", add_bos=True, add_eos=True)["input_ids"] == [[BOS, 7, 8, EOS]]


def test_only_the_end_of_a_split_document_gets_eos():
    rows = Masked([[7, 8, 9, 10], [11]], BARE, name="tokens", add_eos=True, length=3)["input_ids"]
    assert sorted(rows) == [[7, 8], [9, 10, EOS], [11, EOS]]


def test_less_than_a_row_of_text_gives_one_padded_row():
    masked = Masked([[7, 8]], name="causal", length=6)
    assert masked["input_ids"] == [[BOS, 7, 8, EOS, PAD, PAD]]
    assert masked["seq_lengths"] == [[4]]


def test_padding_that_equals_eos_is_told_apart_by_position():
    _, vocabulary = real_tokenizer(GPT2)
    eos = vocabulary.eos
    masked = Masked([[7], [7]], vocabulary, name="causal", length=7, pad=True, add_bos=True)
    assert masked["input_ids"] == [[eos, 7, eos, 7, eos, eos, eos]]
    assert masked["seq_lengths"] == [[3, 2]]
    assert masked["attention_mask"] == [[1, 1, 1, 1, 1, 0, 0]]
    assert masked.restored == [[eos, 7, eos, 7, eos]]
    assert masked.counts["tokens"] == {"read": 2, "kept": 2, "unknown": 0, "masked": 0, "padding": 2}


def test_without_bos_documents_only_end_in_eos():
    assert Masked([[7]], name="causal", length=2, add_bos=False)["input_ids"] == [[7, EOS]]


def test_concatenation_fills_all_rows_but_one_and_each_piece_ends_at_an_eos():
    masked = Masked(random_documents(range(1, 200)), name="causal", length=64)
    assert sum(sum(lengths) < 64 for lengths in masked["seq_lengths"]) == 1
    for row, lengths in zip(masked["input_ids"], masked["seq_lengths"], strict=True):
        ends = [sum(lengths[: piece + 1]) for piece in range(len(lengths))]
        assert ends[:-1] == [position + 1 for position in range(ends[-1] - 1) if row[position] == EOS]


def test_best_fit_pads_real_prose_by_under_one_percent():
    tokenizer, vocabulary = real_tokenizer(GPT2)
    tokens = Masked(
        tokenizer(paragraphs() * 3)["input_ids"], vocabulary, name="causal", length=2048, packing="best_fit"
    ).counts["tokens"]
    assert tokens["padding"] < 0.01 * tokens["kept"]
