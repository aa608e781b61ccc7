"""Start-up, edits, and where a run's CPU time goes."""

import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.contenders import FAMILIES, Case
from benchmarks.harness import Measurement, measure, medians, program, table
from benchmarks.projects import build

STAGES = ("split", "tokenize", "mask")
EDITS = {"causal": {"length": 2048}, "mlm": {"mask_probability": 0.2}, "span": {"mask_probability": 0.2}}


def run(corpus: Path, work: Path) -> str:
    edits, rates = [], []
    for family, (tokenizer, objective) in FAMILIES.items():
        name, case = f"{family} `{objective}`", Case(work, corpus / "big.csv", tokenizer, objective)
        cold = case.ours()
        jobs = [case.jobs(stage) for stage in STAGES]
        cells = (
            f"{sum(job.cpu_seconds for job in own):.1f} s, {max(job.peak_mb for job in own):.0f} MB" for own in jobs
        )
        rates.append([name, *cells, f"{cold.cpu_seconds:.1f} s"])
        edit = case.ours(cold=False, **EDITS[objective])
        edits.append([name, f"{cold.seconds:.1f} s", f"{edit.seconds:.1f} s", f"{edit.seconds / cold.seconds:.0%}"])
    return "\n".join(
        [
            "The example that `shardsmith init` writes, with its tokenizer already remembered. Medians of five.\n",
            start_up(work / "example"),
            "An edit of the row length (`causal`) or the masking rate, on big.csv. One run each.\n",
            table(["Case", "Cold run", "After the edit", "Share"], edits),
            "Each stage's CPU time in that cold run, start-up included, and its largest job.\n",
            table(["Case", *(f"`{stage}`" for stage in STAGES), "All CPU time"], rates),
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
