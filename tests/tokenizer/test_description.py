"""What `Vocabulary` says of special tokens, words and sentences."""

import numpy as np
import pytest
from support.corpus import BERT, GPT2, MULTILINGUAL_BERT, ROBERTA, T5
from support.tokenizer_zoo import SMOLLM, expected_ids, saved

from shardsmith.store.vocabulary import Vocabulary


@pytest.mark.parametrize("name", [GPT2, ROBERTA, BERT, T5, SMOLLM])
def test_special_tokens_are_those_of_transformers(name):
    tokenizer, folder = saved(name)
    vocabulary = Vocabulary.load(folder)
    assert vocabulary.prefix + expected_ids(tokenizer, ["Hi"])[0] + vocabulary.suffix == tokenizer("Hi")["input_ids"]
    assert vocabulary.size == len(tokenizer)
    assert set(vocabulary.special) == {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
    assert vocabulary.filler < vocabulary.size


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (MULTILINGUAL_BERT, ["Unbelievably", "(", "zyxwv", ")", "naïveté", "."]),
        (GPT2, ["Unbelievably", "(", "zyxwv", ")", "naïveté", "."]),
        (T5, ["Unbelievably", "(zyxwv)", "naivete."]),
    ],
)
def test_tokens_group_into_words(name, words):
    tokenizer, folder = saved(name)
    vocabulary = Vocabulary.load(folder)
    ids = np.array(expected_ids(tokenizer, [f"Unbelievably (zyxwv) {'naivete' if name == T5 else 'naïveté'}."])[0])
    joined = vocabulary.is_word_part[ids[:-1]] & vocabulary.continues_word[ids[1:]]
    assert [tokenizer.decode(word).strip() for word in np.split(ids, np.flatnonzero(~joined) + 1)] == words


@pytest.mark.parametrize(("name", "ends"), [(GPT2, ".!?。"), (BERT, ".!?。"), (T5, ".!?")])
def test_sentence_ends(name, ends):
    tokenizer, folder = saved(name)
    sentence_ends = Vocabulary.load(folder).sentence_ends
    texts = [*(f"word{end}" for end in ends), "(word).", "word,", "word", "word)"]
    assert [ids[-1] in sentence_ends for ids in expected_ids(tokenizer, texts)] == [True] * (len(ends) + 1) + [
        False
    ] * 3
