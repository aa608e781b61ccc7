"""Whole cold runs of each objective and tokenizer family on each kind of text, beside `datasets.map`."""

import csv
import itertools
from collections import deque
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.corpus import write_csv
from benchmarks.harness import table
from benchmarks.projects import BERT

FILES = ("prose.csv", "multi.csv", "sentences.txt", "domains.csv", "untuned.csv")
CODE_BYTES = 60e6
DOMAIN_ROWS = 10_000_000
HEADER = ["Text", "Case", "shardsmith", "`datasets.map`", "Bare script", "Speed-up on `datasets.map`", "Memory", "Disk"]
METHOD = """\
Each cell is one run from an empty cache on two cores, start-up included. The `datasets.map` script uses two processes,
and masks only in the last row, where it calls the `transformers` collator. code.csv is the last 60 MB of big.csv.
Nothing was ever profiled on untuned.csv. domains-10m.csv numbers the real domains until there are ten million, and its
rows are truncated and padded to 64.

"""


def run(corpus: Path, work: Path) -> str:
    files = [*(corpus / name for name in FILES), code_sample(corpus, work)]
    rows = []
    for file, (family, (tokenizer, usual)) in itertools.product(files, FAMILIES.items()):
        # Every tokenizer can do `tokens` and `causal`; `mlm` needs a mask token, and `span` sentinels.
        for objective in dict.fromkeys([usual, "tokens", "causal"] if file.name == "prose.csv" else [usual]):
            rows.append(compare(family, Case(work, file, tokenizer, objective)))
    padded = {"length": 64, "pad": True, "overflow": "truncate"}
    rows.append(compare("BERT", Case(work, many_domains(corpus, work), BERT, "mlm", padded)))
    return METHOD + table(HEADER, rows)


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


def code_sample(corpus: Path, work: Path) -> Path:
    csv.field_size_limit(2**30)
    kept: deque[list[str]] = deque()
    size = 0
    with (corpus / "big.csv").open(newline="") as file:
        for row in csv.reader(file):
            kept.append(row)
            size += len(row[1])
            while size > CODE_BYTES:
                size -= len(kept.popleft()[1])
    write_csv(work / "code.csv", ["id", "text"], kept)
    return work / "code.csv"


def many_domains(corpus: Path, work: Path, rows: int = DOMAIN_ROWS) -> Path:
    real = (corpus / "domains.csv").read_text().split()[1:]
    numbered = ([f"w{number}.{domain}"] for number in itertools.count() for domain in real)
    path = work / f"domains-{rows // 10**6}m.csv"
    write_csv(path, ["domain"], itertools.islice(numbered, rows))
    return path
