"""What each export costs, and how its memory behaves as the data set grows."""

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib

from benchmarks.harness import measure, table
from benchmarks.projects import BERT, GPT2, T5, build, configure
from shardsmith.store.meta import read_meta

STREAMS = ["megatron", "datatrove", "llmc", "npy", "nanogpt", "mds"]
CASES = [
    ("prose.csv", GPT2, {"name": "tokens"}, [*STREAMS, "parquet", "pandas"]),
    ("big.csv", GPT2, {"name": "tokens"}, ["megatron", "npy", "mds"]),
    ("prose.csv", BERT, {"name": "mlm", "length": 64, "pad": True}, ["torch"]),
    ("prose.csv", T5, {"name": "span"}, ["joblib"]),
]
# What the job does, without the publishing that follows.
WRITE_EXPORT = """
import os, sys
from pathlib import Path
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from shardsmith.config.export import Export
from shardsmith.export.writing import write_export
from shardsmith.store.meta import read_meta
output, folder = map(Path, sys.argv[2:])
write_export(Export(name=sys.argv[1]), output, read_meta(output), 0, folder, scratch=folder, threads=1)
"""


def run(corpus: Path, work: Path) -> str:
    project, folder, rows = work / "project", work / "export", []
    for file, tokenizer, objective, exports in CASES:
        source = str((corpus / file).resolve())
        configure(project, sources=[source], tokenizer=tokenizer, objective=objective)
        build(project)
        rows += ([file, name, *_measure_export(name, project / "results", folder)] for name in exports)
    header = ["Corpus", "Export", "M tokens", "Seconds", "CPU seconds", "M tokens a second", "Peak MB", "MB written"]
    return (
        "Each export in a process of its own, with one thread, from published shards. Times include Python's "
        "start-up, and peak memory includes the mapped pages of the files being read.\n\n"
        f"{table(header, rows)}\n{_compare_joblib(folder, work)}"
    )


def _measure_export(name: str, output: Path, folder: Path) -> list[str]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    job = measure(sys.executable, "-c", WRITE_EXPORT, name, output, folder)
    millions = sum(shard["tokens"] for shard in read_meta(output)["shards"].values()) / 1e6
    written = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    seconds = [f"{figure:.2f}" for figure in (job.seconds, job.cpu_seconds)]
    others = [f"{figure:,.0f}" for figure in (millions / job.seconds, job.peak_mb, written)]
    return [f"{millions:.1f}", *seconds, *others]


def _compare_joblib(folder: Path, work: Path) -> str:
    ours, plain = max(folder.glob("*.jbl")), work / "plain.jbl"
    pairs = joblib.load(ours)
    joblib.dump(pairs, plain)
    rows = [
        ["The export", f"{_seconds(lambda: joblib.load(ours)):.2f}"],
        ["`joblib.dump` of the same lists", f"{_seconds(lambda: joblib.load(plain)):.2f}"],
    ]
    ids = sum(len(row) for column in pairs for row in column)
    return f"`joblib.load` of the validation file, which holds {ids:,} ids:\n\n{table(['Written by', 'Seconds'], rows)}"


def _seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
