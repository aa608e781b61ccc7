"""The `split` job on each format, beside the libraries' bare parse of the same file."""

import shutil
import sys
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Measurement, measure, medians, table
from shardsmith.config.source import Source
from shardsmith.split.tasks import plan_splits
from shardsmith.store.cache import Cache

THREADS = 2
SHORT_ROWS = 5_000_000
LONG_BYTES = 400 * 10**6
CHUNK_BYTES = 64 * 10**6
SMALL_CHUNK_BYTES = 8 * 10**6  # so that a tenth of the input still fills several chunks

POLARS = f"import os; os.environ['POLARS_MAX_THREADS'] = '{THREADS}'; import polars as pl; pl."
ARROW_CSV = (
    f"import pyarrow as pa, pyarrow.csv as c; pa.set_cpu_count({THREADS})\n"
    "c.read_csv(path, c.ReadOptions(block_size=2**25), c.ParseOptions(newlines_in_values=True))"
)
BARE_PARSES = {
    "csv": {"polars": POLARS + "read_csv(path)", "pyarrow": ARROW_CSV},
    "csv.zst": {"polars": POLARS + "read_csv(path)", "pyarrow": ARROW_CSV},
    "txt": {
        "polars": POLARS + "read_csv(path, has_header=False, separator='\\0', quote_char=None)",
        "Python": "for line in open(path, encoding='utf-8'): pass",
    },
    "jsonl": {
        "polars": POLARS + "read_ndjson(path)",
        "orjson": "import orjson\nfor line in open(path, 'rb', 2**20): orjson.loads(line)",
    },
    "json": {"polars": POLARS + "read_json(path)", "orjson": "import orjson; orjson.loads(open(path, 'rb').read())"},
    "parquet": {"polars": POLARS + "read_parquet(path)"},
    "arrow": {"polars": POLARS + "read_ipc_stream(path)"},
}


def run(corpus: Path, work: Path) -> str:
    report = (
        f"Whole processes on {THREADS} threads, medians of three. `split` also hashes every document and writes the "
        "chunks; the bare parse is the fastest of the libraries tried, and does neither. "
        f"Memory is with chunks of {SMALL_CHUNK_BYTES // 10**6} MB, on a tenth of the file and on all of it.\n"
    )
    titles = {"long": f"{LONG_BYTES // 10**6} MB of long documents", "short": f"{SHORT_ROWS:,} domain names"}
    for shape, title in titles.items():
        _write_files(corpus, work / shape, shape)
        rows = [_row(work / shape, format) for format in BARE_PARSES]
        header = ["Format", "`split`, s", "CPU, s", "Bare parse, s", "Ratio", "MB, a tenth", "MB, all"]
        report += f"\n{title}:\n\n{table(header, rows)}"
        shutil.rmtree(work / shape)
    return report


def _row(folder: Path, format: str) -> list[str]:
    path = folder / f"all.{format}"
    tenth, whole = (_split(file, SMALL_CHUNK_BYTES) for file in (folder / f"tenth.{format}", path))
    scripts = [f"import sys; path = sys.argv[1]\n{code}" for code in BARE_PARSES[format].values()]
    parses = (partial(measure, sys.executable, "-c", script, path) for script in scripts)
    ours, *bare = medians(partial(_split, path, CHUNK_BYTES), *parses)
    seconds, library = min(zip((run.seconds for run in bare), BARE_PARSES[format], strict=True))
    times = [f"{ours.seconds:.2f}", f"{ours.cpu_seconds:.2f}", f"{seconds:.2f} ({library})"]
    return [format, *times, f"{ours.seconds / seconds:.1f}", f"{tenth.peak_mb:.0f}", f"{whole.peak_mb:.0f}"]


def _split(path: Path, chunk_bytes: int) -> Measurement:
    cache = Cache(path.parent / "cache")
    [task] = plan_splits(Source(path=str(path)), chunk_bytes, None, [])
    key = cache.freeze("split", **task)
    job = measure(
        sys.executable, "-m", "shardsmith.pipeline.job", cache.root / "log", cache.root, str(THREADS), "split", key
    )
    shutil.rmtree(cache.root)
    return job


def _write_files(corpus: Path, folder: Path, shape: str) -> None:
    if shape == "long":
        texts = pl.read_csv(corpus / "big.csv")["text"].drop_nulls()
        texts = texts.filter(texts.str.len_bytes().cast(pl.Int64).cum_sum() <= LONG_BYTES)
    else:
        domains = pl.read_csv(corpus / "domains.csv", infer_schema=False)["domain"]
        numbers = pl.int_range(SHORT_ROWS, eager=True)
        texts = (numbers // len(domains)).cast(pl.String) + "." + domains.gather(numbers % len(domains))
    folder.mkdir()
    for name, part in ("all", texts), ("tenth", texts.gather_every(10)):
        frame, path = part.to_frame("text").with_row_index("id"), folder / name
        frame.write_csv(path.with_suffix(".csv"))
        frame.write_csv(path.with_suffix(".csv.zst"), compression="zstd", compression_level=1)
        lines = frame.select(pl.col("text").str.replace_all("[\r\n\0]", " "))
        lines.write_csv(path.with_suffix(".txt"), include_header=False, quote_style="never")
        frame.write_ndjson(path.with_suffix(".jsonl"))
        frame.write_json(path.with_suffix(".json"))
        frame.write_parquet(path.with_suffix(".parquet"), compression="snappy")
        frame.write_ipc_stream(path.with_suffix(".arrow"), compat_level=pl.CompatLevel.oldest())
