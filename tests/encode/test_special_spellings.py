"""A special token's spelling in a text is text."""

import pytest
from support.corpus import BERT, GPT2, ROBERTA, T5, XLM_ROBERTA
from support.tokenizer_zoo import SMOLLM, encoder_of, expected_ids, for_a_large_run, saved
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import TokenizersBackend

from shardsmith.tokenizer.saving import save_tokenizer


def spellings(tokenizer):
    tokens = tokenizer.all_special_tokens[:8]
    wide = ["".join(chr(ord(character) + 0xFEE0) for character in token) for token in tokens]
    broken = [f"{token[:2]}\x01{token[2:]}" for token in tokens]  # normalizers delete this character
    return [text for token in tokens + wide + broken for text in (token, f"a {token} b", f"a{token}{token}\x7f")]


@pytest.mark.parametrize("name", [GPT2, ROBERTA, SMOLLM, BERT, T5, XLM_ROBERTA])
def test_no_control_id_on_either_engine(name):
    tokenizer, _ = saved(name)
    texts = spellings(tokenizer)
    ids = encoder_of(name).encode(texts)
    assert ids.tolist() == encoder_of(name, engine="tokenizers").encode(texts).tolist()
    unknown = {tokenizer.unk_token_id} if name in (BERT, T5) else set()
    assert not set(ids.values.tolist()) & (set(tokenizer.all_special_ids) - unknown)


@pytest.mark.parametrize(
    ("name", "text", "decoded"),
    [
        (GPT2, "a <|endoftext|> b", "a <|endoftext|> b"),
        (ROBERTA, "a <mask></s>", "a <mask></s>"),
        (XLM_ROBERTA, "a </s> <unk> ＜pad＞", "a </s> <unk> <pad>"),
        (BERT, "a [SEP] [UNK]", "a [ sep ] [ unk ]"),
        (T5, "a </s> <extra_id_0>", "a <unk>/s> <unk>extra_id_0>"),  # T5 has no piece for "<"
    ],
)
def test_the_spelling_survives(name, text, decoded):
    assert saved(name)[0].decode(encoder_of(name).encode([text]).tolist()[0]) == decoded


@pytest.mark.parametrize("name", [GPT2, ROBERTA, BERT, T5])
def test_spellings_are_parsed_on_request(name):
    tokenizer, _ = saved(name)
    texts = [*spellings(tokenizer), "plain text"]
    encoder = encoder_of(name, parse_special_tokens=True)
    assert encoder.encode(texts).tolist() == expected_ids(tokenizer, texts)
    assert set(encoder.documents) == {"shardsmith"}


def test_merges_cannot_build_a_special_token_and_a_special_character_is_not_lost(tmp_path):
    vocabulary = {"E": 0, "N": 1, "D": 2, "EN": 3, "END": 4, "!": 5}
    backend = Tokenizer(models.BPE(vocabulary, [("E", "N"), ("EN", "D")]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    save_tokenizer(TokenizersBackend(tokenizer_object=backend, eos_token="END", pad_token="!"), tmp_path)
    assert for_a_large_run(tmp_path).encode(["END !"]).tolist() == [[3, 2, 5]]


@pytest.mark.parametrize("parse_special_tokens", [False, True])
@pytest.mark.parametrize(("name", "token"), [(GPT2, "<|endoftext|>"), (BERT, "[SEP]"), (T5, "<extra_id_7>")])
def test_documents_that_spell_a_special_token_are_counted(name, token, parse_special_tokens):
    texts = ["", token, f"a {token} b {token}", "plain", token[:3], token[3:], f"é{token}"]
    assert encoder_of(name, parse_special_tokens=parse_special_tokens).spelling_special(texts) == 3
