import random

import numpy as np
import pytest
import xxhash
from support.corpus import GPT2, documents
from support.splitting import file_bytes

from shardsmith.core.hashing import hash_each
from shardsmith.core.texts import from_strings
from shardsmith.split import streams
from shardsmith.split.chunking import DOCUMENT_BYTES, cut_chunks
from shardsmith.split.readers import input_file
from shardsmith.store.chunks import Slice
from shardsmith.store.segments import read_group_hashes, read_hashes


def chunks_of(texts, chunk_bytes):
    stored = from_strings(texts)
    segment = Slice("segment", 0, len(texts)), stored.lengths, hash_each(stored)
    return list(cut_chunks([segment], chunk_bytes))


def test_the_same_texts_give_the_same_chunks_from_any_format_however_it_is_shared_out(read, monkeypatch):
    texts, names = documents(1000), []
    for number, format in enumerate(["csv", "tsv", "txt", "jsonl", "json", "parquet", "arrow"]):
        monkeypatch.setattr(input_file, "BLOCK_BYTES", 3000 * (number + 1))
        monkeypatch.setattr(streams, "LEAST_SPAN_BYTES", 30_000 * (number + 1))
        result = read(f"a.{format}", file_bytes(texts, format), chunk_bytes=50_000, threads=number % 3 + 1)
        assert result.texts == texts
        names.append(result.names)
    assert len(names[0]) > 5 and all(found == names[0] for found in names)


def test_another_format_gives_the_same_shards_and_reruns_no_tokenize(project):
    texts = documents(200)
    for format in "csv", "parquet":
        (project.folder / f"a.{format}").write_bytes(file_bytes(texts, format))
    project.configure(sources=["a.csv"], tokenizer=GPT2, objective={"name": "causal", "length": 64}).run()
    shards = project.shard_bytes()
    jobs = project.configure(sources=["a.parquet"]).run().jobs
    assert (jobs["split"], jobs["tokenize"]) == (1, 0)
    assert project.shard_bytes() == shards


def test_editing_an_unused_column_changes_no_chunk(read):
    before = read("a.csv", "id,text\n1,a\n2,b\n")
    after = read("a.csv", "text;id\na;one\nb;2.5\n")
    assert after.keys != before.keys and after.names == before.names


@pytest.mark.parametrize("texts", [documents(5000), [str(number) for number in range(70_000)]], ids=["prose", "tiny"])
def test_sizes_keep_near_the_mean(texts):
    weights = [chunk.bytes + DOCUMENT_BYTES * chunk.documents for chunk in chunks_of(texts, 50_000)][:-1]
    assert min(weights) >= 25_000 and max(weights) <= 75_000
    assert np.mean(weights) == pytest.approx(50_000, rel=0.15)


def test_a_long_document_is_never_cut():
    assert [(chunk.documents, chunk.bytes) for chunk in chunks_of(["a", "b" * 5000, "c"], 1000)] == [(2, 5001), (1, 1)]


def test_an_inserted_row_nearly_always_changes_one_chunk():
    texts, rng = documents(4000), random.Random(0)
    before = {chunk.name for chunk in chunks_of(texts, 200_000)}
    changed = []
    for extra in documents(100, seed=1):
        place = rng.randrange(len(texts) + 1)
        after = chunks_of([*texts[:place], extra, *texts[place:]], 200_000)
        changed.append(sum(chunk.name not in before for chunk in after))
    assert len(before) > 8 and changed.count(1) >= 95


def test_hashes_are_of_the_text_and_of_the_group_as_text(read):
    def digests(*texts):
        return b"".join(xxhash.xxh3_128_digest(text.encode()) for text in texts)

    for name, content in [
        ("a.csv", "host,text\n7,a\n9,\n,b\n7,c\n"),
        ("a.jsonl", '{"host": 7, "text": "a"}\n{"host": null, "text": "b"}\n{"host": "7", "text": "c"}\n'),
    ]:
        result = read(name, content, group_by="host")
        [chunk] = result.chunks
        hashes, groups = read_hashes(result.cache, chunk), read_group_hashes(result.cache, chunk)
        assert (hashes.shape, hashes.dtype, hashes.tobytes()) == ((3, 2), np.uint64, digests("a", "b", "c"))
        assert groups.tobytes() == digests("7", "b", "7")
