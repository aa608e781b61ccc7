from itertools import groupby

import numpy as np
import pytest
from support.corpus import BERT, ROBERTA, XLM_ROBERTA, paragraphs
from support.masking import BOS, EOS, MASK, TOY, UNK, Masked, random_documents, real_tokenizer


@pytest.mark.parametrize("whole_words", [False, True])
@pytest.mark.parametrize(("rate", "to_mask", "to_random"), [(0.15, 0.8, 0.1), (0.4, 0.5, 0.5), (0.7, 1, 0)])
def test_rates_are_those_asked_for(rate, to_mask, to_random, whole_words):
    shares = {"mask_probability": rate, "mask_token_share": to_mask, "random_token_share": to_random}
    masked = Masked(random_documents([30] * 8000), name="mlm", whole_words=whole_words, **shares)
    inputs, labels = np.array(masked["input_ids"]), np.array(masked["labels"])
    chosen = labels != -100
    assert chosen[:, 1:-1].mean() == pytest.approx(rate, abs=0.004)
    assert (inputs[chosen] == MASK).mean() == pytest.approx(to_mask, abs=0.015)
    assert (inputs == labels)[chosen].mean() == pytest.approx(1 - to_mask - to_random, abs=0.015)
    assert chosen[inputs == MASK].all()
    assert set(inputs[:, 1:-1].ravel().tolist()) & set(TOY.special) == {MASK}


def test_every_very_short_row_has_a_label_and_it_can_be_anywhere():
    hidden = np.array(Masked(random_documents([3] * 3000), name="mlm").hidden)
    assert (hidden.sum(axis=1) == 1).all()
    assert hidden.mean(axis=0) == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3, 0], abs=0.03)


@pytest.mark.parametrize("whole_words", [False, True])
def test_the_unknown_token_is_never_masked(whole_words):
    masked = Masked([[UNK, 7, UNK]] * 50, name="mlm", mask_probability=0.9, whole_words=whole_words)
    assert masked["labels"] == [[-100, -100, 7, -100, -100]] * 50
    assert masked.counts["tokens"]["unknown"] == 100


def test_a_row_of_unknown_tokens_alone_is_dropped_and_counted():
    masked = Masked([[UNK], [7, 8, UNK, UNK, UNK, 9], [UNK] * 5], name="mlm", length=4)
    assert sorted(masked.restored) == [[BOS, UNK, 9, EOS], [BOS, 7, 8, EOS]]
    assert (masked.counts["kept"], masked.counts["dropped"]) == (1, {"unmaskable": 2})
    assert masked.counts["tokens_dropped"] == {"unmaskable": 8}
    assert (masked.counts["tokens"]["kept"], masked.counts["tokens"]["unknown"]) == (4, 1)


def test_padded_rows_have_berts_four_columns():
    masked = Masked([[7]], name="mlm", length=5, pad=True, mask_token_share=1, random_token_share=0)
    assert {name: masked[name] for name in masked.blocks[0]} == {
        "input_ids": [[BOS, MASK, EOS, 0, 0]],
        "labels": [[-100, 7, -100, -100, -100]],
        "attention_mask": [[1, 1, 1, 0, 0]],
        "token_type_ids": [[0] * 5],
    }


@pytest.mark.parametrize("name", [BERT, ROBERTA, XLM_ROBERTA])
def test_whole_words_are_those_that_the_tokenizer_sees(name):
    tokenizer, vocabulary = real_tokenizer(name)
    words = sorted({word for text in paragraphs() for word in text.split() if word.isascii() and word.isalpha()})
    encoded = tokenizer([" ".join(words[start::200]) for start in range(200)], add_special_tokens=False)
    word_ids = {tuple(ids): encoded.word_ids(row) for row, ids in enumerate(encoded["input_ids"])}
    masked = Masked(encoded["input_ids"], vocabulary, name="mlm", length=512, whole_words=True)
    chosen = []
    for ids, hidden in zip(masked.restored, masked.hidden, strict=True):
        for _, word in groupby(zip(word_ids[tuple(ids[1:-1])], hidden[1:-1], strict=True), lambda pair: pair[0]):
            flags = [flag for _, flag in word]
            assert len(set(flags)) == 1
            chosen += [len(flags)] * flags[0]
    assert len(chosen) == pytest.approx(0.15 * len(words), rel=0.05)
    assert sum(pieces > 1 for pieces in chosen) > 100
