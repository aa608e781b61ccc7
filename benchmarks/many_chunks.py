"""The cost of 2,000 chunks: a run beside one with default chunks, a rerun, and the submissions that a cluster gets."""

import re
from pathlib import Path

from benchmarks.harness import measure, program, table
from benchmarks.projects import BERT, build, fresh_project

CHUNKS = 2000
HEADER = ["Chunks", "Submissions", "Run", "With default chunks", "Ratio", "Rerun with nothing to do"]
METHOD = """\
BERT `mlm` on prose.csv, cut into at least 2,000 small chunks. The submissions are those that `snakemake --profile
profiles/slurm --dry-run` lists.

"""


def run(corpus: Path, work: Path) -> str:
    source = corpus / "prose.csv"
    config = {"sources": [str(source)], "tokenizer": BERT, "objective": "mlm"}
    usual = build(fresh_project(work / "project", **config))
    project = fresh_project(work / "project", **config, chunk_mb=0.72 * source.stat().st_size / 1e6 / CHUNKS)
    planned = measure(program("snakemake"), "--profile", "profiles/slurm", "--dry-run", cwd=project)
    submissions = len(re.findall(r"^rule (?!all)", planned.output, re.MULTILINE))
    cold, rerun = build(project), build(project)
    chunks = len(list(project.glob(".shardsmith/*/tokenize/*/*.table")))
    assert chunks >= CHUNKS and "Nothing to be done" in rerun.output
    times = [f"{cold.seconds:.1f} s", f"{usual.seconds:.1f} s", f"{cold.seconds / usual.seconds:.1f}×"]
    return METHOD + table(HEADER, [[f"{chunks:,}", submissions, *times, f"{rerun.seconds:.1f} s"]])
