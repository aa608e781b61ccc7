"""What each process of `test_ranks.py` runs: `two_ranks.py LAUNCHER OUTPUT RESULTS`.

For each way of training, it saves the rows that reached the model in each of two epochs.
"""

import json
import sys
from pathlib import Path

import torch

import shardsmith

BATCH_SIZE = 8


def rows_of(batches):
    return [row for batch in batches for row in batch["input_ids"].tolist()]


def own_loops(data, prepare):
    sampler = data.sampler(BATCH_SIZE)
    loader = prepare(torch.utils.data.DataLoader(data, batch_sampler=sampler, collate_fn=data.collator()))
    batches = prepare(data.batches(BATCH_SIZE))
    seen = {"batches": [], "DataLoader": []}
    for epoch in range(2):
        sampler.set_epoch(epoch)
        for name, iterable in (("batches", batches), ("DataLoader", loader)):
            taken = list(iterable)
            assert len(taken) == len(iterable)
            seen[name].append(rows_of(taken))
    return seen


def with_trainer(data, folder):
    from transformers import Trainer, TrainingArguments

    taken = []

    class Model(torch.nn.Linear):
        def forward(self, **batch):
            taken.append(batch)
            return {"loss": super().forward(torch.ones(1)).sum()}

    settings = {"per_device_train_batch_size": BATCH_SIZE, "num_train_epochs": 2, "save_strategy": "no"}
    Trainer(Model(1, 1), TrainingArguments(folder, use_cpu=True, **settings), data.collator(), data).train()
    return [rows_of(taken[: len(taken) // 2]), rows_of(taken[len(taken) // 2 :])]


def under_torchrun(data, folder):
    from accelerate import Accelerator

    seen = {f"torchrun {name}": epochs for name, epochs in own_loops(data, lambda loader: loader).items()}
    accelerator = Accelerator(cpu=True)
    seen |= {f"accelerate {name}": epochs for name, epochs in own_loops(data, accelerator.prepare).items()}
    return seen | {"Trainer": with_trainer(data, folder)}


def under_lightning(data, folder):
    import lightning

    epochs = [[], []]

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            epochs[self.current_epoch] += rows_of([batch])
            return self.layer(torch.ones(1)).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    settings = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "max_epochs": 2, "barebones": True}
    lightning.Trainer(default_root_dir=folder, **settings).fit(Model(), data.batches(BATCH_SIZE))
    return {"Lightning": epochs}


if __name__ == "__main__":
    launcher, output, results = sys.argv[1:]
    seen = {"torchrun": under_torchrun, "lightning": under_lightning}[launcher](shardsmith.load(output), results)
    Path(results, f"{torch.distributed.get_rank()}.json").write_text(json.dumps(seen))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
