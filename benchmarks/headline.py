"""Whole cold runs on big.csv, beside datatrove and the bare engine."""

import csv
import itertools
import sys
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.harness import measure, medians, table

DATATROVE = ("datatrove[io]==0.10.1", "tokenizers<1", "orjson", "regex")
END_OF_TEXT = {"gpt2": "<|endoftext|>", "BERT": "[SEP]", "T5": "</s>"}
SAMPLED = 10
HEADER = ["Case", "shardsmith", "datatrove", "Bare script", "Speed-up on datatrove", "Time over bare", "Memory", "Disk"]
METHOD = """\
`snakemake --cores 2` on big.csv from an empty cache, with the exactness guard on and the tokenizer named as on the Hub.
The bare script feeds the CSV to gigatoken (BPE) or tokie and writes raw ids, which it does not sync. Ours and its time
are medians of three runs. datatrove 0.10.1 neither packs nor masks. It runs once, on every tenth row, in two files so
that it uses both cores and in batches of 1,000 documents, since its default runs out of memory here; its time, less
start-up, is scaled to the whole file. Memory is the peak of the largest process. Disk is the cache and the output over
the input.

"""


def run(corpus: Path, work: Path) -> str:
    python, big = corpus / "datatrove" / "bin" / "python", corpus / "big.csv"
    if not python.exists():
        measure(sys.executable, "-m", "venv", python.parents[1])
        measure(python, "-m", "pip", "install", *DATATROVE)
    share = halve(big, work / "sample", SAMPLED) / big.stat().st_size
    halve(corpus / "prose.csv", work / "tiny", 10_000)
    rows = []
    for family, (tokenizer, objective) in FAMILIES.items():
        case = Case(work, big, tokenizer, objective)
        ours, bare = medians(case.ours, case.bare_engine)
        saved = case.saved_tokenizer / "tokenizer.json"
        start_up, sample = (
            case.baseline("with_datatrove.py", work / folder, saved, END_OF_TEXT[family], python=python).seconds
            for folder in ("tiny", "sample")
        )
        theirs = start_up + (sample - start_up) / share
        times = [f"{ours.seconds:.1f} s", f"{theirs:.0f} s", f"{bare.seconds:.1f} s"]
        ratios = [f"**{theirs / ours.seconds:.0f}×**", f"{ours.seconds / bare.seconds:.2f}×"]
        sizes = [f"{ours.peak_mb:,.0f} MB", f"{case.disk_ratio():.2f}×"]
        rows.append([f"{family} `{objective}`", *times, *ratios, *sizes])
    return METHOD + table(HEADER, rows)


def halve(path: Path, folder: Path, step: int) -> int:
    """Deal every `step`-th row out to two files, each to the shorter one. Returns their bytes."""
    folder.mkdir()
    csv.field_size_limit(sys.maxsize)
    with path.open(newline="") as whole, (folder / "a.csv").open("w") as first, (folder / "b.csv").open("w") as second:
        reader, writers, sizes = csv.reader(whole), [csv.writer(first), csv.writer(second)], [0, 0]
        header = next(reader)
        for writer in writers:
            writer.writerow(header)
        for row in itertools.islice(reader, 0, None, step):
            half = sizes[1] < sizes[0]
            sizes[half] += writers[half].writerow(row)
    return sum(file.stat().st_size for file in folder.iterdir())
