import json
import runpy
from itertools import islice

import pytest
import torch
from support.corpus import REPOSITORY
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments

import shardsmith


def as_lists(batches):
    return [{name: tensor.tolist() for name, tensor in batch.items()} for batch in batches]


@pytest.mark.parametrize(("script", "name"), [("bert", "mlm"), ("t5", "span"), ("gpt", "causal")])
def test_a_tiny_model_learns_from_the_workflows_output(built, script, name):
    before, after = runpy.run_path(REPOSITORY / "examples" / f"train_{script}.py")["main"](built(name).output, 20)
    assert after < before - 1


@pytest.mark.parametrize(("script", "name"), [("bert", "span"), ("t5", "mlm"), ("gpt", "tokens")])
def test_a_script_refuses_the_rows_of_another_objective(built, script, name):
    with pytest.raises(SystemExit, match=f"holds `{name}` rows"):
        runpy.run_path(REPOSITORY / "examples" / f"train_{script}.py")["main"](built(name).output)


@pytest.mark.parametrize("strategy", ["group_by_length", "batch_rebalance"])
def test_trainer_can_group_rows_by_length(built, strategy, tmp_path):
    data = shardsmith.load(built("mlm").output, remask=True)
    model = BertForMaskedLM(BertConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1))
    arguments = TrainingArguments(tmp_path, max_steps=2, save_strategy="no", train_sampling_strategy=strategy)
    assert Trainer(model, arguments, data.collator(), train_dataset=data).train().training_loss > 0


@pytest.mark.parametrize("rank", [0, 1])
def test_a_resumed_run_sees_the_batches_and_masks_of_an_unbroken_one(built, rank):
    def batches(**options):
        data = shardsmith.load(built("mlm").output, remask=True)
        return data.batches(32, by_length=True, alpha=0.5, rank=rank, world_size=2, **options)

    unbroken = batches(num_workers=2, persistent_workers=True)
    first, second = as_lists(unbroken), as_lists(unbroken)
    assert len(first) == len(unbroken) > 10
    assert first != second

    stopped = batches(num_workers=2)
    seen = as_lists(islice(stopped, 7))
    resumed = batches(num_workers=2)
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert seen + as_lists(resumed) == first

    # From the end of an epoch, and with no workers.
    again = batches()
    again.load_state_dict(resumed.state_dict())
    assert again.epoch == 1
    assert as_lists(again) == second


def test_each_epoch_masks_afresh_even_in_the_same_order(built):
    batches = shardsmith.load(built("mlm").output, "valid", remask=True).batches(1000)
    (first,), (second,) = batches, batches
    assert torch.equal(first["attention_mask"], second["attention_mask"])
    assert not torch.equal(first["labels"], second["labels"])


def test_a_spawned_worker_gives_the_same_batches(built):
    data = shardsmith.load(built("span").output, remask=True)
    expected = as_lists(data.batches(64))
    assert as_lists(data.batches(64, num_workers=1, multiprocessing_context="spawn")) == expected


def test_a_plain_dataloader_stacks_padded_rows(built):
    batch = next(iter(torch.utils.data.DataLoader(shardsmith.load(built("padded mlm").output), 4, shuffle=True)))
    assert {(tensor.shape, tensor.dtype) for tensor in batch.values()} == {((4, 48), torch.int64)}
