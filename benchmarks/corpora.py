"""Whole cold runs on each kind of text, beside `datasets.map`."""

import itertools
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.corpus import write_csv
from benchmarks.harness import table

CASES = {"untuned.csv": ("gpt2", "BERT", "T5"), "multi.csv": ("BERT",), "domains.csv": ("gpt2", "BERT")}
DOMAIN_ROWS = 10_000_000
HEADER = ["Text", "Case", "shardsmith", "`datasets.map`", "Bare script", "Speed-up on `datasets.map`", "Memory", "Disk"]
METHOD = """\
Each cell is one run from an empty cache on two cores, start-up included. The `datasets.map` script uses two processes,
and does not mask. untuned.csv is text that no code was tuned to, multi.csv is in many languages, and domains.csv has a
domain name in each row.

"""


def run(corpus: Path, work: Path) -> str:
    cases = ((name, family) for name, families in CASES.items() for family in families)
    return METHOD + table(
        HEADER, [compare(family, Case(work, corpus / name, *FAMILIES[family])) for name, family in cases]
    )


def compare(family: str, case: Case) -> list[str]:
    ours, theirs, bare = case.ours(), case.datasets_map(), case.bare_engine()
    return [
        f"{case.file.name} ({case.file.stat().st_size / 1e6:.0f} MB)",
        f"{family} `{case.objective}`",
        *(f"{run.seconds:.1f} s" for run in (ours, theirs, bare)),
        f"{theirs.seconds / ours.seconds:.1f}×",
        f"{ours.peak_mb:,.0f} MB",
        f"{case.disk_ratio():.1f}×",
    ]


def many_domains(corpus: Path, work: Path, rows: int = DOMAIN_ROWS) -> Path:
    real = (corpus / "domains.csv").read_text().split()[1:]
    numbered = ([f"w{number}.{domain}"] for number in itertools.count() for domain in real)
    path = work / f"domains-{rows // 10**6}m.csv"
    write_csv(path, ["domain"], itertools.islice(numbered, rows))
    return path
