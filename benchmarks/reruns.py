"""Start-up, edits, growth with the input, and how much of a run is serial."""

import csv
import itertools
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.corpus import write_csv
from benchmarks.harness import Measurement, measure, medians, program, table
from benchmarks.projects import build

STAGES = ("split", "tokenize", "mask")
EDITS = {"causal": {"length": 2048}, "mlm": {"mask_probability": 0.2}, "span": {"mask_probability": 0.2}}


def run(corpus: Path, work: Path) -> str:
    edits, growth, rates = [], [], []
    tenth = every_tenth_row(corpus / "big.csv", work / "tenth.csv")
    for family, (tokenizer, objective) in FAMILIES.items():
        name = f"{family} `{objective}`"
        small = Case(work, tenth, tokenizer, objective)
        small_run, small_peaks = small.ours(), peaks(small)
        case = Case(work, corpus / "big.csv", tokenizer, objective)
        cold = case.ours()
        growth.append([name, f"{small_run.seconds:.1f} → {cold.seconds:.1f} s"])
        growth[-1] += [f"{before:.0f} → {after:.0f} MB" for before, after in zip(small_peaks, peaks(case), strict=True)]
        megabytes = case.file.stat().st_size / 1e6
        rates.append(
            [name, *(f"{megabytes / sum(job.cpu_seconds for job in case.jobs(stage)):.0f}" for stage in STAGES)]
        )
        chain = longest_chain(case)
        rates[-1] += [f"{cold.cpu_seconds:.1f} s", f"{chain:.1f} s", f"{chain / cold.cpu_seconds:.0%}"]
        cold, edit = medians(case.ours, partial(case.ours, cold=False, **EDITS[objective]))
        edits.append([name, f"{cold.seconds:.1f} s", f"{edit.seconds:.1f} s", f"{edit.seconds / cold.seconds:.0%}"])
    return "\n".join(
        [
            "The example that `shardsmith init` writes, with its tokenizer in the Hub's cache. Medians of five.\n",
            start_up(work / "example"),
            "An edit of the row length (`causal`) or the masking rate, on big.csv. Medians of three.\n",
            table(["Case", "Cold run", "After the edit", "Share"], edits),
            "From every tenth row of big.csv to all of it: the run's time, and the peak memory of each stage's jobs.\n",
            table(["Case", "Time", *(f"`{stage}`" for stage in STAGES)], growth),
            "MB of big.csv per CPU second in each stage, start-up included. The longest chain adds up the wall time of "
            "each stage's slowest job: what would be left with a core for every job, Snakemake's own time aside.\n",
            table(["Case", *(f"`{stage}`" for stage in STAGES), "All CPU time", "Longest chain", "Share"], rates),
        ]
    )


def start_up(folder: Path) -> str:
    def cold() -> Measurement:
        shutil.rmtree(folder, ignore_errors=True)
        measure(program("shardsmith"), "init", folder)
        return build(folder)

    commands: dict[str, Callable[[], Measurement]] = {
        "`snakemake --version`": lambda: measure(program("snakemake"), "--version"),
        "The example from cold": cold,
        "A rerun with nothing to do": lambda: build(folder),
    }
    seconds = [run.seconds for run in medians(*commands.values(), rounds=5)]
    rows = [[name, f"{time:.2f} s", f"{time / seconds[0]:.1f}×"] for name, time in zip(commands, seconds, strict=True)]
    return table(["Command", "Time", "Over `--version`"], rows)


def peaks(case: Case) -> list[float]:
    return [max(job.peak_mb for job in case.jobs(stage)) for stage in STAGES]


def longest_chain(case: Case) -> float:
    def slowest(stage: str) -> float:
        return max(job.seconds for job in case.jobs(stage))

    head = max(slowest("split") + slowest("partition"), slowest("tokenizer"))
    return head + slowest("tokenize") + slowest("mask") + slowest("meta")


def every_tenth_row(path: Path, target: Path) -> Path:
    csv.field_size_limit(2**30)
    with path.open(newline="") as file:
        reader = csv.reader(file)
        write_csv(target, next(reader), itertools.islice(reader, 0, None, 10))
    return target
