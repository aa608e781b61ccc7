"""Snakemake's own cost at 2,000 chunks: a rerun with nothing to do, and the submissions that a cluster would get."""

import json
from pathlib import Path

from benchmarks.harness import measure, program, table
from benchmarks.projects import BERT, build, configure

CHUNKS = 2000
METHOD = """\
prose.csv, cut into at least 2,000 small chunks. The submissions are those that `snakemake --profile profiles/slurm
--dry-run` lists once the chunks are known, plus one each for `split` and `partition`.

"""


def run(corpus: Path, work: Path) -> str:
    source = corpus / "prose.csv"
    chunk_mb = 0.72 * source.stat().st_size / 1e6 / CHUNKS
    project = configure(work / "project", sources=[str(source)], tokenizer=BERT, objective="mlm", chunk_mb=chunk_mb)
    build(project, "--until", "partition", "tokenizer")
    planned = measure(program("snakemake"), "--profile", "profiles/slurm", "--dry-run", cwd=project)
    submissions = planned.output.count("Group job chunks") + 2
    cold, rerun = build(project), build(project)
    chunks = len(list(project.glob(".shardsmith/tokenize/*/*.ids")))
    shards = len(json.loads((project / "results" / "dataset_meta.json").read_text())["shards"])
    assert planned.output.count("rule tokenize:") == chunks >= CHUNKS and "Nothing to be done" in rerun.output
    row = [f"{chunks:,}", f"{shards:,}", submissions, *(f"{run.seconds:.1f} s" for run in (planned, cold, rerun))]
    header = ["Chunks", "Shards", "Submissions", "That dry run", "Local run", "Rerun with nothing to do"]
    return METHOD + table(header, [row])
