import numpy as np
import pytest
import torch
from litdata.streaming import StreamingDataset, TokensLoader
from support.exporting import contents

EXPORTS = [{"name": "litdata", "tokens_per_file": 5000}, "nanogpt"]


def blocks(folder, size):
    return list(StreamingDataset(str(folder), item_loader=TokensLoader(block_size=size), shuffle=False))


def test_the_loader_of_litgpt_reads_the_whole_stream(exporter):
    folder = exporter.run(export=EXPORTS).folder("litdata")
    assert len(list(folder.glob("train/chunk-*.bin"))) > 2
    for name in ("train", "val", "test"):
        stream = np.fromfile(exporter.folder("nanogpt") / f"{name}.bin", np.uint16).tolist()
        # Blocks of one token, since the loader drops the end of each chunk that fills no block.
        assert torch.cat(blocks(folder / name, 1)).tolist() == stream
        assert blocks(folder / name, 129)[1].long().tolist() == stream[129:258]


def test_the_same_config_gives_the_same_bytes(exporter, tmp_path):
    first = contents(exporter.run(export=EXPORTS).folder("litdata"))
    assert contents(exporter.run(output=str(tmp_path / "other")).folder("litdata")) == first


def test_a_mixture_meets_its_budget(exporter):
    folder = exporter.run(export="litdata", mix=4000).folder("litdata")
    assert len(blocks(folder / "train", 1)) == pytest.approx(4000, rel=0.005)
