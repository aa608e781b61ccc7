"""`tokenizer.add_tokens`, and what else a saved tokenizer must keep."""

import json

import pytest
from support.corpus import BERT, GPT2, T5, paragraphs
from support.tokenizer_zoo import expected_ids, from_hub, saved
from transformers import AutoTokenizer

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.encode.encoder import Encoder
from shardsmith.store.vocabulary import FILE_NAME, Vocabulary
from shardsmith.tokenizer.origin import origin

NEW = ["<fim_prefix>", "<|Turn|>"]


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
def test_new_tokens_are_special_and_follow_the_last_id(name, fetch):
    folder, before = fetch(name, add_tokens=[*NEW, NEW[0]]), Vocabulary.load(saved(name)[1])
    after, ids = Vocabulary.load(folder), [before.size, before.size + 1]
    assert (after.size, after.special, after.sentinels) == (before.size + 2, before.special + ids, before.sentinels)
    assert expected_ids(AutoTokenizer.from_pretrained(folder), ["".join(NEW)]) == [ids]
    texts = [*paragraphs()[:5], f"a {NEW[0]} b"]
    assert Encoder(folder).encode(texts).tolist() == expected_ids(from_hub(name), texts)


def test_a_known_token_keeps_its_id_and_a_new_one_can_take_a_role(fetch, local_bert):
    folder = fetch(local_bert, add_tokens=["[unused0]", "[SEP]", "<start>"], special_tokens={"bos": "<start>"})
    found = Vocabulary.load(folder)
    assert (found.size, found.bos, found.special) == (30523, 30522, [0, 1, 100, 101, 102, 103, 30522])


def test_a_word_cannot_become_special(fetch, local_bert):
    with pytest.raises(UserError, match=r"'the' in `tokenizer\.add_tokens`"):
        fetch(local_bert, add_tokens=["the"])


def test_a_new_token_never_shares_an_id(fetch, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\na\na\nb\nc\n")
    with pytest.raises(UserError, match="gaps"):
        fetch(tmp_path, add_tokens=["<new>"])


def test_added_tokens_are_part_of_the_origin():
    assert origin(Tokenizer(name=GPT2, add_tokens=NEW)) != origin(Tokenizer(name=GPT2, add_tokens=NEW[::-1]))


@pytest.mark.parametrize("template", ["{{ image_token }}", {"default": "{{ image_token }}", "tool_use": "tools"}])
def test_chat_templates_and_the_tokens_that_they_name_are_kept(template, fetch, tmp_path):
    named = {"image_token": "[unused5]"}
    AutoTokenizer.from_pretrained(BERT, chat_template=template, extra_special_tokens=named).save_pretrained(tmp_path)
    for _prepared_then_recalled in range(2):
        tokenizer = AutoTokenizer.from_pretrained(fetch(tmp_path, add_tokens=NEW))
        assert tokenizer.chat_template == template
        assert tokenizer.apply_chat_template([{"role": "user", "content": ""}], tokenize=False) == "[unused5]"
        assert tokenizer.extra_special_tokens == NEW


def test_the_longest_row_is_known_where_the_tokenizer_states_it(fetch, local_bert, tmp_path):
    assert [Vocabulary.load(fetch(name)).max_length for name in (GPT2, BERT, local_bert)] == [1024, 512, None]
    format_1 = json.loads((saved(BERT)[1] / FILE_NAME).read_text())
    del format_1["max_length"]
    (tmp_path / FILE_NAME).write_text(json.dumps(format_1))
    assert Vocabulary.load(tmp_path).max_length is None
