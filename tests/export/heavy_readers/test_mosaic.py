import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest
from support.corpus import GPT2, MULTILINGUAL_BERT
from support.exporting import contents

# The package's `__init__` imports its image data sets, and so torchvision. Its readers and writers need neither.
sys.modules["streaming"] = module_from_spec(find_spec("streaming"))
streaming = import_module("streaming.base")

LENGTH = 128


@pytest.mark.parametrize(("tokenizer", "id_type", "filler"), [(GPT2, "<u2", 50256), (MULTILINGUAL_BERT, "<i4", 0)])
def test_mosaic_reads_the_whole_stream_in_samples_of_one_length(exporter, tokenizer, id_type, filler):
    mds = {"name": "mds", "row_length": LENGTH, "tokens_per_file": 5000}
    folder = exporter.run(tokenizer=tokenizer, export=[mds, "megatron"]).folder("mds")
    assert (folder / "train/shard.00002.mds").exists()
    for partition, name in (("train", "train"), ("valid", "val")):
        stream = np.fromfile(exporter.folder("megatron") / f"{partition}.bin", id_type).tolist()
        samples = streaming.StreamingDataset(local=str(folder), split=name, batch_size=1, shuffle=False)
        read = np.stack([sample["tokens"] for sample in samples])
        assert read.shape[1] == LENGTH
        assert read.ravel().tolist() == stream + [filler] * (-len(stream) % LENGTH)


def test_mosaic_would_write_the_same_bytes(exporter, tmp_path):
    ours = exporter.run(export={"name": "mds", "row_length": LENGTH}).folder("mds") / "train"
    columns = {"tokens": f"ndarray:int32:{LENGTH}"}
    with streaming.MDSWriter(out=str(tmp_path / "theirs"), columns=columns, size_limit=None) as writer:
        for sample in streaming.LocalDataset(str(ours))[:]:
            writer.write(sample)
    assert contents(tmp_path / "theirs") == contents(ours)
