import numpy as np
import pytest
from datatrove.pipeline.tokens import merger
from datatrove.utils import dataset as reader
from support.corpus import GPT2, MULTILINGUAL_BERT


@pytest.mark.parametrize(("tokenizer", "added", "width"), [(GPT2, [50256], 2), (MULTILINGUAL_BERT, [], 4)])
def test_datatrove_reads_the_native_ids_and_their_boundaries(exporter, tokenizer, added, width):
    exporter.run(tokenizer=tokenizer, export="datatrove")
    for partition in ("train", "valid", "test"):
        folder = exporter.folder("datatrove") / partition
        native = [ids + added for ids in exporter.ids(partition)]
        tokens = sum(map(len, native))
        # One window over everything, since the reader drops a last one that is not full.
        windows = reader.DatatroveFolderDataset(
            str(folder), tokens - 1, "*.ds", token_size=width, return_positions=True
        )
        assert len(windows) == 1
        ids, positions = windows[0]["input_ids"].numpy(), windows[0]["positions"].numpy()
        starts = np.flatnonzero(positions == 0)
        assert sorted(part.tolist() for part in np.split(ids, starts[1:])) == sorted(native)
        assert merger.load_doc_ends((folder / f"{partition}.ds.index").open("rb")).tolist() == [*starts[1:], tokens]
