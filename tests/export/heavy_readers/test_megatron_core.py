import json

import pytest
from megatron.core.datasets import indexed_dataset as reader
from megatron.core.datasets.utils import get_blend_from_list
from support.corpus import GPT2, MULTILINGUAL_BERT


@pytest.mark.parametrize(("tokenizer", "added"), [(GPT2, [50256]), (MULTILINGUAL_BERT, [])])
def test_megatron_reads_the_native_ids_and_would_write_the_same_bytes(exporter, tmp_path, tokenizer, added):
    folder = exporter.run(tokenizer=tokenizer, export="megatron").folder("megatron")
    for partition in ("train", "valid", "test"):
        indexed = reader.IndexedDataset(str(folder / partition))
        documents = [indexed[number].tolist() for number in range(len(indexed))]
        assert sorted(documents) == sorted(ids + added for ids in exporter.ids(partition))

        id_type = reader.DType.optimal_dtype(exporter.meta["tokenizer"]["vocab_size"])
        builder = reader.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), id_type)
        for ids in documents:
            builder.add_document(ids, [len(ids)])
        builder.finalize(str(tmp_path / "theirs.idx"))
        for suffix in ("bin", "idx"):
            assert (tmp_path / f"theirs.{suffix}").read_bytes() == (folder / f"{partition}.{suffix}").read_bytes()


def test_megatron_reads_the_blend_and_each_source_in_it(exporter):
    sources = [
        {"path": path, "weight": weight} for path, weight in zip(exporter.config["sources"], (5, 3, 2), strict=True)
    ]
    folder = exporter.run(sources=sources, export={"name": "megatron", "per_source": True}).folder("megatron")
    assert get_blend_from_list((folder / "blend.txt").read_text().split())[1] == [0.5, 0.3, 0.2]
    for partition, blend in json.loads((folder / "blend.json").read_text()).items():
        prefixes, _ = get_blend_from_list(blend)
        parts = list(map(reader.IndexedDataset, prefixes))
        documents = [ids.tolist() for part in parts for ids in part[:]]
        assert sorted(documents) == sorted([*ids, 50256] for ids in exporter.ids(partition))
