"""The `split` stage on each format, beside the libraries' bare parse of the same file."""

import shutil
import sys
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Measurement, measure, medians, table
from benchmarks.projects import GPT2

CORES = 2
SHORT_ROWS = 5_000_000
LONG_BYTES = 200 * 10**6

POLARS = f"import os; os.environ['POLARS_MAX_THREADS'] = '{CORES}'; import polars as pl; pl."
ARROW_CSV = (
    f"import pyarrow as pa, pyarrow.csv as c; pa.set_cpu_count({CORES})\n"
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
# Plans a run as Snakemake's main process would, and prints the command that starts all its `split` jobs at once.
PLAN = f"""
import sys
from shardsmith.config.model import Config
from shardsmith.pipeline.run import Run
from shardsmith.pipeline.scheduling import Site
run = Run(Config(sources=[sys.argv[1]], tokenizer="{GPT2}", objective="tokens"))
run.plan_jobs(Site({CORES}), forced=())
run.prepare()
run.folder.receipt("split", 0).parent.mkdir()
jobs = run.schedule.stages["split"]
job = f"{{sys.executable}} -m shardsmith.pipeline.job {{run.folder.name}} split {{{{}}}} {{jobs.threads}}"
print(f"seq 0 {{jobs.count - 1}} | xargs -P 0 -I {{{{}}}} {{job}}")
"""


def run(corpus: Path, work: Path) -> str:
    report = (
        f"Whole processes on {CORES} cores, medians of three. `split` is all the jobs of that stage, which also hash "
        "every document and write it to the cache; the bare parse is the fastest of the libraries tried, and does "
        "neither. Memory is that of the largest job.\n"
    )
    titles = {"long": f"{LONG_BYTES // 10**6} MB of long documents", "short": f"{SHORT_ROWS:,} domain names"}
    for shape, title in titles.items():
        _write_files(corpus, work / shape, shape)
        rows = [_row(work / shape / f"all.{format}", BARE_PARSES[format], format, work) for format in BARE_PARSES]
        if shape == "long":
            rows.append(_row(corpus / "big.csv", BARE_PARSES["csv"], "All of big.csv", work))
        header = ["Format", "`split`, s", "CPU, s", "Bare parse, s", "Ratio", "MB"]
        report += f"\n{title}:\n\n{table(header, rows)}"
        shutil.rmtree(work / shape)
    return report


def _row(path: Path, bare_parses: dict[str, str], title: str, work: Path) -> list[str]:
    scripts = [f"import sys; path = sys.argv[1]\n{code}" for code in bare_parses.values()]
    parses = (partial(measure, sys.executable, "-c", script, path) for script in scripts)
    ours, *bare = medians(partial(_split, path, work / "project"), *parses)
    seconds, library = min(zip((run.seconds for run in bare), bare_parses, strict=True))
    times = [f"{ours.seconds:.2f}", f"{ours.cpu_seconds:.2f}", f"{seconds:.2f} ({library})"]
    return [title, *times, f"{ours.seconds / seconds:.1f}", f"{ours.peak_mb:.0f}"]


def _split(path: Path, project: Path) -> Measurement:
    project.mkdir()
    command = measure(sys.executable, "-c", PLAN, path, cwd=project).output.splitlines()[-1]
    jobs = measure("sh", "-c", command, cwd=project)
    shutil.rmtree(project)
    return jobs


def _write_files(corpus: Path, folder: Path, shape: str) -> None:
    if shape == "long":
        texts = pl.read_csv(corpus / "big.csv")["text"].drop_nulls()
        texts = texts.filter(texts.str.len_bytes().cast(pl.Int64).cum_sum() <= LONG_BYTES)
    else:
        domains = pl.read_csv(corpus / "domains.csv", infer_schema=False)["domain"]
        numbers = pl.int_range(SHORT_ROWS, eager=True)
        texts = (numbers // len(domains)).cast(pl.String) + "." + domains.gather(numbers % len(domains))
    folder.mkdir()
    frame, path = texts.to_frame("text").with_row_index("id"), folder / "all"
    frame.write_csv(path.with_suffix(".csv"))
    frame.write_csv(path.with_suffix(".csv.zst"), compression="zstd", compression_level=1)
    lines = frame.select(pl.col("text").str.replace_all("[\r\n\0]", " "))
    lines.write_csv(path.with_suffix(".txt"), include_header=False, quote_style="never")
    frame.write_ndjson(path.with_suffix(".jsonl"))
    frame.write_json(path.with_suffix(".json"))
    frame.write_parquet(path.with_suffix(".parquet"), compression="snappy")
    frame.write_ipc_stream(path.with_suffix(".arrow"), compat_level=pl.CompatLevel.oldest())
