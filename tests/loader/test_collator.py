import pytest
import torch
from support.masking import BOS, EOS, PAD, SENTINELS, Masked, toy_vocabulary
from transformers import AutoTokenizer, DataCollatorForSeq2Seq, GPT2Config, GPT2LMHeadModel

import shardsmith
from shardsmith.loader.collator import Collator

S0, S1 = SENTINELS[:2]


def collate(rows, objective, vocabulary=None, **options):
    builder = Masked([[7]], vocabulary or toy_vocabulary(), **objective).builder
    batch = Collator(builder, **options)(rows)
    assert {tensor.dtype for tensor in batch.values()} == {torch.int64}
    return {name: tensor.tolist() for name, tensor in batch.items()}


def test_padding_that_equals_eos_stays_out_of_the_loss_and_eos_stays_in():
    rows = [{"input_ids": [7, EOS]}, {"input_ids": [8, 9, EOS]}]
    assert collate(rows, {"name": "tokens"}, toy_vocabulary(pad=None), pad_to_multiple_of=4) == {
        "input_ids": [[7, EOS, EOS, EOS], [8, 9, EOS, EOS]],
        "attention_mask": [[1, 1, 0, 0], [1, 1, 1, 0]],
        "labels": [[7, EOS, -100, -100], [8, 9, EOS, -100]],
    }


def test_packed_rows_get_positions_and_boundaries():
    rows = [
        {"input_ids": [BOS, 7, EOS, 8, 9, 10], "seq_lengths": [3, 3]},
        {"input_ids": [BOS, 11, 12, EOS, PAD, PAD], "seq_lengths": [4]},
    ]
    assert collate(rows, {"name": "causal"}) == {
        "input_ids": [row["input_ids"] for row in rows],
        "labels": [[-100, 7, EOS, -100, 9, 10], [-100, 11, 12, EOS, -100, -100]],
        "position_ids": [[0, 1, 2, 0, 1, 2], [0, 1, 2, 3, 0, 1]],
        "seq_idx": [[0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1]],
    }
    assert collate(rows, {"name": "causal"}, max_length=3)["position_ids"] == [[0, 1, 2], [0, 1, 2]]
    assert collate(rows, {"name": "causal"}, max_length=5)["seq_idx"] == [[0, 0, 0, 1, 1], [0, 0, 0, 0, 1]]
    assert collate(rows, {"name": "causal"}, isolate_documents=False) == {
        "input_ids": [row["input_ids"] for row in rows],
        "labels": [[BOS, 7, EOS, 8, 9, 10], [BOS, 11, 12, EOS, -100, -100]],
        "attention_mask": [[1] * 6, [1, 1, 1, 1, 0, 0]],
    }


def test_a_model_sees_a_packed_document_as_if_it_were_alone(built):
    data = shardsmith.load(built("causal").output)
    row = next(row for row in data if len(row["seq_lengths"]) == 2 and row["seq_lengths"].sum() == 64)
    model = GPT2LMHeadModel(GPT2Config(n_embd=16, n_layer=1, n_head=2, use_cache=False)).eval()
    batch, start = data.collator()([row]), row["seq_lengths"][0]
    torch.testing.assert_close(model(**batch).logits[:, start:], model(batch["input_ids"][:, start:]).logits)


def test_truncation_keeps_the_closing_token_and_the_matching_labels():
    row = {"input_ids": [BOS, 4, 8, 4, EOS], "labels": [-100, 7, -100, 9, -100]}
    batch = collate([row], {"name": "mlm"}, max_length=4)
    assert (batch["input_ids"], batch["labels"]) == ([[BOS, 4, 8, EOS]], [[-100, 7, -100, -100]])
    rows = [
        {"input_ids": [S0, 9, S1, EOS], "labels": [S0, 7, 8, S1, 10, EOS]},
        {"input_ids": [S0, EOS], "labels": [S0, 7, EOS]},
    ]
    batch = collate(rows, {"name": "span"}, max_length=3)
    assert batch["input_ids"] == [[S0, 9, EOS], [S0, EOS, PAD]]
    assert batch["labels"] == [[S0, 7, 8, EOS], [S0, 7, EOS, -100]]


@pytest.mark.parametrize("name", ["mlm", "span"])
def test_batches_equal_those_of_transformers(built, name):
    data, indices = shardsmith.load(built(name).output), range(0, 900, 30)
    theirs = DataCollatorForSeq2Seq(AutoTokenizer.from_pretrained(data.tokenizer_folder))
    expected = dict(theirs([built(name).rows("train")[index] for index in indices]))
    dataset = data.to_datasets()
    for rows in (data.__getitems__(indices), [data[index] for index in indices], [dataset[index] for index in indices]):
        torch.testing.assert_close(data.collator()(rows), expected)


def test_rows_that_were_padded_ahead_keep_their_shape(built):
    data = shardsmith.load(built("padded mlm").output)
    row = data[-1]
    assert not row["attention_mask"].all()
    assert {name: tensor[0].tolist() for name, tensor in data.collator()([row]).items()} == {
        name: values.tolist() for name, values in row.items()
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 1}, "at least 2"),
        ({"max_length": 10, "pad_to_multiple_of": 8}, "multiple"),
        ({"tensors": "jax"}, "numpy"),
        ({}, "remove_unused_columns"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(shardsmith.UserError, match=message):
        collate([{"input_ids": [7]}], {"name": "causal"}, **options)
