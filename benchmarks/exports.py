"""What each export costs, and how its memory behaves as the data set grows."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib

from benchmarks.harness import measure, table
from benchmarks.projects import BERT, GPT2, T5, build, configure
from shardsmith.pipeline.build import Build
from shardsmith.store.cache import Cache
from shardsmith.store.meta import read_meta

STREAMS = ["megatron", "datatrove", "llmc"]
CASES = [
    ("prose.csv", GPT2, {"name": "tokens"}, [*STREAMS, "parquet", "pandas"]),
    ("big.csv", GPT2, {"name": "tokens"}, STREAMS),
    ("prose.csv", BERT, {"name": "mlm", "length": 64, "pad": True}, ["torch"]),
    ("prose.csv", T5, {"name": "span"}, ["joblib"]),
]


def run(corpus: Path, work: Path) -> str:
    project, rows = work / "project", []
    for file, tokenizer, objective, exports in CASES:
        source = str((corpus / file).resolve())
        configure(project, sources=[source], tokenizer=tokenizer, objective=objective, export=exports)
        build(project, "meta")
        rows += ([file, *figures] for figures in _measure_exports(project))
    header = ["Corpus", "Export", "M tokens", "Seconds", "CPU seconds", "M tokens a second", "Peak MB", "MB written"]
    return (
        "Each export's job on its own, with one thread, from published shards. Times include Python's start-up, and "
        "peak memory includes the mapped pages of the files being read.\n\n"
        f"{table(header, rows)}\n{_compare_joblib(project / 'results' / 'export' / 'joblib', work)}"
    )


def _measure_exports(project: Path) -> Iterator[list[str]]:
    meta, cache = read_meta(project / "results"), Cache(project.resolve() / ".shardsmith")
    millions = sum(shard["tokens"] for shard in meta["shards"].values()) / 1e6
    for name, key in Build(cache, meta["build"]).export_keys.items():
        job = measure(
            sys.executable, "-m", "shardsmith.pipeline.job", "export.log", cache.root, "1", "export", key, cwd=project
        )
        written = sum(path.stat().st_size for path in (project / "results" / "export" / name).rglob("*")) / 1e6
        seconds = [f"{figure:.2f}" for figure in (job.seconds, job.cpu_seconds)]
        others = [f"{figure:,.0f}" for figure in (millions / job.seconds, job.peak_mb, written)]
        yield [name, f"{millions:.1f}", *seconds, *others]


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
