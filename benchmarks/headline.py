"""Whole cold runs on big.csv, beside datatrove and the bare engine. Nearly all the time is datatrove's."""

import csv
import sys
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.harness import measure, medians, table

DATATROVE = ("datatrove[io]==0.10.1", "tokenizers<1", "orjson", "regex")
END_OF_TEXT = {"gpt2": "<|endoftext|>", "BERT": "[SEP]", "T5": "</s>"}
METHOD = """\
`snakemake --cores 2` on big.csv from an empty cache, with the exactness guard on and the tokenizer fetched by its Hub
name. datatrove 0.10.1 runs in its own environment, on the same texts halved into two files so that it uses both cores,
and in batches of 1,000 documents, since its default of 10,000 runs out of memory here. It neither packs nor masks. The
bare script feeds the CSV to gigatoken or tokie and writes raw ids. Ours and the bare script's are the median of three
runs; datatrove runs once. Memory is the peak of the largest process. Disk is the cache and the output over the input.

"""


def run(corpus: Path, work: Path) -> str:
    measure(sys.executable, "-m", "venv", work / "datatrove")
    python = work / "datatrove" / "bin" / "python"
    measure(python, "-m", "pip", "install", *DATATROVE)
    halve(corpus / "big.csv", work / "halves")
    rows = []
    for family, (tokenizer, objective) in FAMILIES.items():
        case = Case(work, corpus / "big.csv", tokenizer, objective)
        ours, bare = medians(case.ours, case.bare_engine)
        saved = case.saved_tokenizer / "tokenizer.json"
        theirs = case.baseline("with_datatrove.py", work / "halves", saved, END_OF_TEXT[family], python=python)
        times = [f"{run.seconds:.1f} s" for run in (ours, theirs, bare)]
        ratios = [f"**{theirs.seconds / ours.seconds:.0f}×**", f"{ours.seconds / bare.seconds:.2f}×"]
        rows.append(
            [f"{family} `{objective}`", *times, *ratios, f"{ours.peak_mb:,.0f} MB", f"{case.disk_ratio():.2f}×"]
        )
    header = [
        "Case",
        "shardsmith",
        "datatrove",
        "Bare script",
        "Speed-up on datatrove",
        "Time over bare",
        "Memory",
        "Disk",
    ]
    return METHOD + table(header, rows)


def halve(path: Path, folder: Path) -> None:
    """Deal the rows out to two files, each to the shorter one."""
    folder.mkdir()
    csv.field_size_limit(sys.maxsize)
    with path.open(newline="") as whole, (folder / "a.csv").open("w") as first, (folder / "b.csv").open("w") as second:
        reader, writers, sizes = csv.reader(whole), [csv.writer(first), csv.writer(second)], [0, 0]
        header = next(reader)
        for writer in writers:
            writer.writerow(header)
        for row in reader:
            half = sizes[1] < sizes[0]
            sizes[half] += writers[half].writerow(row)
