"""Memory stays bounded where one record, or one file's text, is very large."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.splitting import Split, file_bytes

from shardsmith.config.source import Source
from shardsmith.split.readers import input_files, read_records
from shardsmith.split.tasks import memory_mb, plan_splits
from shardsmith.store.cache import Cache

# A child inherits its parent's peak memory, so the job is the child of a small process.
PEAK_KB = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "shardsmith.pipeline.job", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss differs")
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_record_of_50_mb(tmp_path, format):
    texts = ["before", ('She said "no", é.\n' + "a" * 81) * 500_000, "after"]
    (tmp_path / f"a.{format}").write_bytes(file_bytes(texts, format))
    [task] = plan_splits(Source(path=str(tmp_path)), 10**6, None, [])
    cache = Cache(tmp_path / "cache")
    key = cache.freeze("split", **task)
    peak = subprocess.check_output([sys.executable, "-c", PEAK_KB, tmp_path / "log", cache.root, "2", "split", key])
    assert Split(cache, [key]).texts == texts
    assert int(peak) / 1000 < memory_mb(task) < 1000


def batch_bytes(path):
    [task] = plan_splits(Source(path=str(path)), 10**6, None, [])
    [file] = input_files(task, skip=None)
    return [texts.nbytes for [texts] in read_records(file)]


def test_over_2_gib_of_text_in_one_row_group_comes_in_small_batches(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 2200, ["a" * 10**6])
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", store_schema=False)
    sizes = batch_bytes(tmp_path / "a.parquet")
    assert sum(sizes) > 2**31 and max(sizes) < 10**7


def test_batches_shrink_when_rows_turn_long(tmp_path):
    (tmp_path / "a.feather").write_bytes(file_bytes(["a"] * 400 + ["b" * 10**5] * 300, "feather"))
    sizes = batch_bytes(tmp_path / "a.feather")
    assert sum(sizes) > 3 * 10**7 and max(sizes) < 10**7
