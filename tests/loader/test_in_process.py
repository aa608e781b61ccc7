import pickle
from itertools import chain, repeat

import datasets
import pandas as pd
import pytest
import torch
from support.corpus import BERT, GPT2, T5, paragraphs
from support.masking import real_tokenizer

import shardsmith
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine import Engine

TEXTS = paragraphs()[:100]


@pytest.fixture(scope="module")
def gpt2():
    return real_tokenizer(GPT2)[0]


@pytest.mark.parametrize("kind", ["dataset", "selection", "stream", "list"])
def test_pack_joins_documents_in_order_and_loses_nothing(gpt2, kind, monkeypatch):
    monkeypatch.setattr("shardsmith.loader.in_process.TEXTS_AT_A_TIME", 30)
    texts = [None, "", *TEXTS]
    dataset = datasets.Dataset.from_dict({"body": texts})
    backwards = datasets.Dataset.from_dict({"body": texts[::-1]}).select(range(len(texts))[::-1])
    data = {"dataset": dataset, "selection": backwards, "stream": dataset.to_iterable_dataset(), "list": texts}[kind]
    rows = shardsmith.pack(data, gpt2, 128, column="body")[:]["input_ids"]
    eos = gpt2.eos_token_id
    stream = [token for ids in gpt2(TEXTS)["input_ids"] for token in [*ids, eos]]
    assert (rows.dtype, rows.shape[1]) == (torch.int64, 128)
    assert (rows[:, 0] == eos).all()
    assert rows[:, 1:].flatten().tolist() == stream + [eos] * (-len(stream) % 127)


def test_packed_rows_stack_in_a_plain_dataloader(gpt2):
    rows = shardsmith.pack(TEXTS, gpt2, 256, add_bos=False).shuffle(0)
    batches = list(torch.utils.data.DataLoader(rows, 4))
    assert batches[0]["input_ids"].shape == (4, 256)
    tokens = sum(len(ids) + 1 for ids in gpt2(TEXTS)["input_ids"])
    assert sum(batch["seq_lengths"].sum() for batch in batches) == tokens


def test_pack_takes_a_name_and_keeps_the_spelling_of_eos_as_text(gpt2):
    (row,) = shardsmith.pack(["a <|endoftext|> b"], GPT2, 16, add_bos=False)
    ids = row["input_ids"][: row["seq_lengths"].sum()].tolist()
    assert ids.index(gpt2.eos_token_id) == len(ids) - 1
    assert gpt2.decode(ids[:-1]) == "a <|endoftext|> b"


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ([], {}, "empty"),
        (["", None], {}, "no_tokens"),
        ([{"body": "a"}], {}, r"no column 'text'; found \['body'\]"),
        ([{"text": 1}], {}, "found int"),
        ({"train": ["a"]}, {}, "pick one"),
        (pd.DataFrame({"text": ["a"]}), {}, r"data\['text'\]"),
        (["a"], {"length": 1}, "at least"),
        (["a"], {"pakcing": "best_fit"}, "pakcing"),
        (["a"], {"add_bos": True}, "BOS"),
    ],
)
def test_pack_names_mistakes(data, settings, message):
    with pytest.raises(shardsmith.UserError, match=message):
        shardsmith.pack(data, real_tokenizer(T5)[0], **settings)


def test_texts_are_tokenized_truncated_and_padded_on_the_fly(gpt2):
    collator = shardsmith.TextCollator(gpt2, {"length": 100})
    expected = [[*ids[:99], gpt2.eos_token_id] for ids in gpt2(TEXTS)["input_ids"]]
    batch = collator([{"text": text} for text in TEXTS])
    assert batch["labels"].tolist() == [ids + [-100] * (100 - len(ids)) for ids in expected]
    assert batch["attention_mask"].sum(dim=1).tolist() == list(map(len, expected))
    # In a forked worker after the engine has run here, and as a spawned worker would get it.
    (forked,) = torch.utils.data.DataLoader(TEXTS, 100, collate_fn=collator, num_workers=1, timeout=60)
    torch.testing.assert_close(forked, batch)
    torch.testing.assert_close(pickle.loads(pickle.dumps(collator))(TEXTS), batch)


def test_texts_can_be_masked_on_the_fly():
    tokenizer = real_tokenizer(BERT)[0]
    batch = shardsmith.TextCollator(tokenizer, "mlm")(TEXTS)
    chosen = batch["labels"] != -100
    expected = tokenizer(TEXTS, padding=True, truncation=True, max_length=128, return_tensors="pt")["input_ids"]
    assert chosen.any(dim=1).all()
    assert torch.equal(torch.where(chosen, batch["labels"], batch["input_ids"]), expected)


@pytest.fixture
def late_audit_failure(monkeypatch):
    """The engine gives only zeros. The audit misses that in the first part of the texts, and sees it in the second."""
    verdicts = chain([True, False], repeat(True))
    monkeypatch.setattr("shardsmith.loader.in_process.TEXTS_AT_A_TIME", 30)
    monkeypatch.setattr("shardsmith.encode.encoder.SMALL_RUN_BYTES", 0)
    monkeypatch.setattr("shardsmith.encode.encoder.admit", lambda *_: None)
    monkeypatch.setattr("shardsmith.encode.encoder.passes_audit", lambda *_: next(verdicts))
    monkeypatch.setattr(Engine, "encode", lambda _, texts: Ragged(texts.values * 0, texts.offsets))


def test_pack_keeps_no_ids_of_an_engine_that_fails_an_audit(gpt2, late_audit_failure):
    rows = shardsmith.pack(TEXTS, gpt2, 128, add_bos=False)[:]["input_ids"]
    stream = [token for ids in gpt2(TEXTS)["input_ids"] for token in [*ids, gpt2.eos_token_id]]
    assert rows.flatten()[: len(stream)].tolist() == stream


def test_pack_stops_if_it_cannot_read_the_texts_again_after_a_failed_audit(gpt2, late_audit_failure):
    with pytest.raises(shardsmith.UserError, match="only once"):
        shardsmith.pack(iter(TEXTS), gpt2, 128)
