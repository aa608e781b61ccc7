import json
import runpy
from itertools import islice

import pytest
import torch
from accelerate import Accelerator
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


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def forward(self, input_ids, **_):
        self.seen.append(input_ids.tolist())
        return {"loss": self.weight**2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dataloader_num_workers": 2, "dataloader_persistent_workers": True, "gradient_accumulation_steps": 2},
        {"per_device_train_batch_size": 1, "train_sampling_strategy": "sequential", "dataloader_drop_last": True},
    ],
)
def test_a_resumed_trainer_draws_the_masks_of_an_unbroken_one(built, options, tmp_path):
    def train(checkpoint=None):
        data = shardsmith.load(built("mlm").output, "valid", remask=True)
        settings = {"per_device_train_batch_size": 8, "num_train_epochs": 3, "save_steps": 0.45} | options
        arguments = TrainingArguments(tmp_path, disable_tqdm=True, **settings)
        trainer = Trainer(Recorder(), arguments, data.collator(), data)
        trainer.train(checkpoint)
        return trainer.model.seen

    unbroken = train()
    resumed = train(str(min(tmp_path.glob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))))
    assert len(unbroken) / 3 < len(resumed) < len(unbroken) * 2 / 3
    assert resumed == unbroken[-len(resumed) :]
    rows = [tuple(row) for batch in unbroken for row in batch]
    assert len(set(rows)) > 0.8 * len(rows)


def test_a_loader_that_accelerate_prepared_moves_through_epochs_and_resumes(built):
    data = shardsmith.load(built("mlm").output, "valid", remask=True)

    def prepared(sampler):
        return Accelerator().prepare(
            torch.utils.data.DataLoader(data, batch_sampler=sampler, collate_fn=data.collator())
        )

    batches, loader = data.batches(8), prepared(data.sampler(8))
    assert [as_lists(loader), as_lists(loader)] == [as_lists(batches), as_lists(batches)]
    next(iter(batches))
    sampler = data.sampler(8)
    sampler.load_state_dict(batches.state_dict())
    assert as_lists(prepared(sampler)) == as_lists(batches)[1:]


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
