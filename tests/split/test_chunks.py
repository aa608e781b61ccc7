import random

import numpy as np
import pytest
import xxhash
from support.corpus import GPT2, documents
from support.splitting import file_bytes

from shardsmith.split import strings
from shardsmith.split.chunking import DOCUMENT_BYTES, cut_chunks
from shardsmith.split.documents import Documents
from shardsmith.split.readers import input_file
from shardsmith.store.chunks import read_hashes


def chunks_of(texts, chunk_bytes):
    stream = [Documents.from_records([strings.column_of([text.encode() for text in texts])], "", grouped=False)]
    return list(cut_chunks(stream, chunk_bytes))


def test_the_same_texts_give_the_same_files_from_any_format(read, monkeypatch):
    texts, stored = documents(1000), []
    for number, format in enumerate(["csv", "tsv", "txt", "jsonl", "json", "parquet", "arrow"]):
        monkeypatch.setattr(input_file, "BLOCK_BYTES", 3000 * (number + 1))
        result = read(f"a.{format}", file_bytes(texts, format), chunk_bytes=50_000, threads=number % 3 + 1)
        stored.append([(name, result.cache.text(name).read_bytes()) for name in result.names])
        for name in result.names:
            result.cache.text(name).unlink()
    assert len(stored[0]) > 5 and all(files == stored[0] for files in stored)


def test_another_format_gives_the_same_shards_and_reruns_no_tokenize(project):
    texts = documents(200)
    for format in "csv", "parquet":
        (project.folder / f"a.{format}").write_bytes(file_bytes(texts, format))
    project.configure(sources=["a.csv"], tokenizer=GPT2, objective={"name": "causal", "length": 64}).run()
    shards = project.shard_bytes()
    jobs = project.configure(sources=["a.parquet"]).run().jobs
    assert (jobs["split"], jobs["tokenize"]) == (1, 0)
    assert project.shard_bytes() == shards


def test_editing_an_unused_column_rewrites_no_chunk(read):
    before = read("a.csv", "id,text\n1,a\n2,b\n")
    written = before.cache.text(before.names[0]).stat().st_ino
    after = read("a.csv", "text;id\na;one\nb;2.5\n")
    assert after.keys != before.keys and after.names == before.names
    assert after.cache.text(after.names[0]).stat().st_ino == written


@pytest.mark.parametrize("texts", [documents(5000), [str(number) for number in range(70_000)]], ids=["prose", "tiny"])
def test_sizes_keep_near_the_mean(texts):
    weights = [chunk.lengths.sum() + DOCUMENT_BYTES * len(chunk) for chunk in chunks_of(texts, 50_000)][:-1]
    assert min(weights) >= 25_000 and max(weights) <= 75_000
    assert np.mean(weights) == pytest.approx(50_000, rel=0.15)


def test_a_long_document_is_never_cut():
    assert [chunk.lengths.tolist() for chunk in chunks_of(["a", "b" * 5000, "c"], 1000)] == [[1, 5000], [1]]


def test_an_inserted_row_nearly_always_changes_one_chunk():
    texts, rng = documents(4000), random.Random(0)
    before = {chunk.hashes.tobytes() for chunk in chunks_of(texts, 200_000)}
    changed = []
    for extra in documents(100, seed=1):
        place = rng.randrange(len(texts) + 1)
        after = chunks_of([*texts[:place], extra, *texts[place:]], 200_000)
        changed.append(sum(chunk.hashes.tobytes() not in before for chunk in after))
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
        hashes, groups = (read_hashes(result.cache.hashes(chunk[key])) for key in ("name", "groups"))
        assert (hashes.shape, hashes.dtype, hashes.tobytes()) == ((3, 2), np.uint64, digests("a", "b", "c"))
        assert groups.tobytes() == digests("7", "b", "7")
        assert len(result.manifests[0]["files"]) == 3
