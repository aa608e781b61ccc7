import pytest
import torch
from support.masking import BOS, EOS, MASK, PAD, SENTINELS, Masked, toy_vocabulary
from transformers import AutoTokenizer, DataCollatorForSeq2Seq

import shardsmith
from shardsmith.loader.collator import Collator

S0, S1 = SENTINELS[:2]


def collate(rows, objective, vocabulary=None, **options):
    builder = Masked([[7]], vocabulary or toy_vocabulary(), **objective).builder
    batch = Collator(builder, **options)(rows)
    assert batch["input_ids"].dtype == batch["labels"].dtype == torch.int64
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
    assert collate(rows, {"name": "causal", "add_bos": True}) == {
        "input_ids": [row["input_ids"] for row in rows],
        "labels": [[-100, 7, EOS, -100, 9, 10], [-100, 11, 12, EOS, -100, -100]],
        "position_ids": [[0, 1, 2, 0, 1, 2], [0, 1, 2, 3, 0, 1]],
        "seq_idx": [[0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 1, 1]],
        "cu_seq_lens_q": [0, 3, 6, 10, 12],
        "cu_seq_lens_k": [0, 3, 6, 10, 12],
        "max_length_q": 4,
        "max_length_k": 4,
        "use_cache": False,
    }
    assert collate(rows, {"name": "causal", "add_bos": True}, shape="flat")["seq_idx"] == [
        [0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 3, 3]
    ]
    assert collate(rows, {"name": "causal", "add_bos": True}, shape="documents") == {
        "input_ids": [[BOS, 7, EOS, PAD], [8, 9, 10, PAD], [BOS, 11, 12, EOS]],
        "labels": [[-100, 7, EOS, -100], [-100, 9, 10, -100], [-100, 11, 12, EOS]],
        "attention_mask": [[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 1]],
    }
    assert collate(rows, {"name": "causal", "add_bos": True}, max_length=3)["position_ids"] == [[0, 1, 2], [0, 1, 2]]
    assert collate(rows, {"name": "causal", "add_bos": True}, max_length=5)["seq_idx"] == [
        [0, 0, 0, 1, 1],
        [0, 0, 0, 0, 1],
    ]
    assert collate(rows, {"name": "causal", "add_bos": True}, isolate_documents=False) == {
        "input_ids": [row["input_ids"] for row in rows],
        "labels": [[BOS, 7, EOS, 8, 9, 10], [BOS, 11, 12, EOS, -100, -100]],
        "attention_mask": [[1] * 6, [1, 1, 1, 1, 0, 0]],
    }


def test_packed_masked_rows_are_isolated_only_on_request_and_keep_every_label():
    rows = [{"input_ids": [BOS, 7, EOS, MASK, 9, EOS], "labels": [-100, -100, -100, 8, -100, -100]}]
    objective = {"name": "mlm", "packing": "concatenate"}
    assert collate(rows, objective).keys() == {"input_ids", "attention_mask", "labels"}
    assert collate(rows, objective, isolate_documents=True)["labels"] == [[-100] * 3, [8, -100, -100]]
    batch = collate(rows, objective, isolate_documents=True, shape="rows", pad_to_multiple_of=8)
    assert batch["position_ids"] == [[0, 1, 2, 0, 1, 2, 0, 1]]
    assert batch["labels"] == [[*rows[0]["labels"], -100, -100]]


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        ({"name": "span", "packing": "concatenate"}, {"isolate_documents": True}, "packing: none"),
        ({"name": "causal", "add_bos": True}, {"isolate_documents": False, "shape": "flat"}, "isolate_documents=True"),
        ({"name": "tokens"}, {"shape": "documents"}, "needs packed"),
        ({"name": "causal", "add_bos": True}, {"shape": "square"}, "use 'rows'"),
    ],
)
def test_an_option_that_cannot_act_is_refused(objective, options, message):
    with pytest.raises(shardsmith.UserError, match=message):
        collate([{"input_ids": [7, EOS], "labels": [7, EOS]}], objective, **options)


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
        collate([{"input_ids": [7]}], {"name": "causal", "add_bos": True}, **options)
