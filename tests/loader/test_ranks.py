"""Two real processes, on gloo over the loopback interface, share an epoch's rows."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
import torch
from accelerate.data_loader import prepare_data_loader

import shardsmith


@pytest.fixture(scope="module")
def launch(built, tmp_path_factory):
    """Gives what each of the two ranks saw."""

    @cache
    def run(launcher):
        folder = tmp_path_factory.mktemp(launcher)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            "--master-port",
            port,
        ]
        script = [Path(__file__).with_name("two_ranks.py"), launcher, built("causal").output, folder]
        local = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, *(torchrun if launcher == "torchrun" else []), *script]
        subprocess.run(command, env=os.environ | local, check=True, timeout=240)  # unequal steps hang the ranks
        return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]

    return run


@pytest.mark.parametrize(
    "way",
    ["torchrun batches", "torchrun DataLoader", "accelerate batches", "accelerate DataLoader", "Trainer", "Lightning"],
)
def test_every_row_comes_once_an_epoch(built, launch, way):
    stored = Counter(tuple(row["input_ids"]) for row in built("causal").rows("train"))
    first, second = (seen[way] for seen in launch("lightning" if way == "Lightning" else "torchrun"))
    # `Trainer` has its own sampler, which fills the last step with rows from the first.
    fillers = -stored.total() % 16 if way == "Trainer" else 0
    for ours, theirs in zip(first, second, strict=True):
        seen = Counter(map(tuple, ours + theirs))
        assert not stored - seen
        assert seen.total() == stored.total() + fillers
    assert first[0] != first[1]


def prepared(data, sampler, **options):
    return prepare_data_loader(torch.utils.data.DataLoader(data, batch_sampler=sampler, collate_fn=list), **options)


@pytest.mark.parametrize("ranks", [2, 3])
def test_accelerate_gives_each_rank_the_rows_and_masks_of_an_unprepared_loader(built, ranks):
    data = shardsmith.load(built("mlm").output, "valid", remask=True)
    for rank in range(ranks):
        loader = prepared(data, data.sampler(4), num_processes=ranks, process_index=rank)
        batches = data.batches(4, rank=rank, world_size=ranks, collate_fn=list)
        for _ in range(2):
            ours, theirs = ([[row["labels"].tolist() for row in rows] for rows in way] for way in (batches, loader))
            assert ours == theirs


def test_settings_that_accelerate_would_undo_are_refused(built):
    data = shardsmith.load(built("mlm").output)
    with pytest.raises(shardsmith.UserError, match="rank 1 of 2"):
        list(prepared(data, data.sampler(4, rank=0, world_size=4), num_processes=2, process_index=1))
    with pytest.raises(shardsmith.UserError, match="dispatch_batches"):
        list(prepared(data, data.sampler(4), dispatch_batches=True, put_on_device=True))
