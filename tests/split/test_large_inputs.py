"""Memory stays bounded where one record, or one file's text, is very large."""

import tracemalloc

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.project import runs_in
from support.splitting import file_bytes, split, table_bytes

from shardsmith.core.texts import to_strings
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages import Split
from shardsmith.split.readers import read_file
from shardsmith.split.readers.settings import Reading
from shardsmith.store.runs import RunFolder
from shardsmith.store.segments import read_texts


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_record_of_50_mb(project, local_bert, format):
    texts = ["before", ('She said "no", é.\n' + "a" * 81) * 500_000, "after"]
    (project.folder / f"a.{format}").write_bytes(file_bytes(texts, format))
    project.configure(sources=f"a.{format}", tokenizer=local_bert, objective="tokens", chunk_mb=16).run(
        "--until", "split"
    )
    [run] = (RunFolder(str(folder)) for folder in runs_in(project.folder))
    peaks = [int(log.read_text().split()[-2]) for log in project.cache.logs.glob("*/split-*.log")]
    assert max(peaks) < run.schedule().stages["split"].memory_mb < 1000
    build = Build(msgspec.structs.replace(run.plan(), cache=str(project.cache.root)))
    assert [text for _, chunk in build[Split].chunks() for text in to_strings(read_texts(build.cache, chunk))] == texts


def batch_bytes(path):
    return [records.texts[0].nbytes for records in read_file(str(path), Reading(), skip=None)]


def test_over_2_gib_of_text_in_one_row_group_comes_in_small_batches(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 2200, ["a" * 10**6])
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", store_schema=False)
    sizes = batch_bytes(tmp_path / "a.parquet")
    assert sum(sizes) > 2**31 and max(sizes) < 10**7


def test_batches_shrink_when_rows_turn_long(tmp_path):
    (tmp_path / "a.feather").write_bytes(file_bytes(["a"] * 400 + ["b" * 10**5] * 300, "feather"))
    sizes = batch_bytes(tmp_path / "a.feather")
    assert sum(sizes) > 3 * 10**7 and max(sizes) < 10**7


def test_an_arrow_file_of_one_batch_is_not_copied_into_memory(read, tmp_path):
    (tmp_path / "a.feather").write_bytes(table_bytes(pa.table({"text": ["a" * 1000] * 30_000}), "feather"))
    read("first.feather", file_bytes(["so that imports do not count"], "feather"))
    tracemalloc.start()
    try:
        result = split(tmp_path / "a.feather", tmp_path / "cache")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
    assert result.manifests[0]["read"] == 30_000
