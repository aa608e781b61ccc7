import pytest
from support.corpus import GPT2, MULTILINGUAL_BERT

reader = pytest.importorskip(
    "megatron.core.datasets.indexed_dataset", reason="needs megatron-core: run `make test-readers`"
)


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
