"""From big.csv to four times as much distinct text: the time beside the bare script's, and what stays serial."""

import random
from pathlib import Path

from benchmarks.contenders import Case
from benchmarks.harness import table
from benchmarks.projects import GPT2

COPIES = 4
# Common letters that are in none of the stop words by which a filter knows English.
SWAPPED = b"srlcmupg"
SHARED = ("split", "tokenize", "mask")
METHOD = """\
gpt2 `causal` on big.csv, and on one file of four copies of it. Each further copy swaps eight common letters in its own
way, so its words are new, and take more tokens. One run each. The second table has the CPU time that each further
gigabyte adds. Serial work is all but the tasks of `split`, `tokenize` and `mask`: so Snakemake, planning, `partition`
and `meta`, and to that is added the cutting of chunks, which one `split` job does for the whole file.

"""


def run(corpus: Path, work: Path) -> str:
    rows, seconds, sizes = [], [], []
    for file in (corpus / "big.csv", distinct_copies(corpus / "big.csv", work / "copies.csv", range(COPIES))):
        case = Case(work, file, GPT2, "causal")
        ours, bare = case.ours(), case.bare_engine()
        times = [f"{run.seconds:.1f} s" for run in (ours, bare)]
        sizes.append(file.stat().st_size / 1e9)
        rows.append([f"{sizes[-1]:.1f} GB", *times, f"{ours.seconds / bare.seconds:.2f}×", f"{ours.peak_mb:.0f} MB"])
        whole = ours.cpu_seconds
        by_stage = {stage: sum(job.cpu_seconds for job in case.jobs(stage)) for stage in SHARED}
        seconds.append({**by_stage, "serial": whole - sum(by_stage.values()) + case.cutting_seconds(), "all": whole})
    added = {name: (seconds[1][name] - seconds[0][name]) / (sizes[1] - sizes[0]) for name in seconds[0]}
    cells = [*(f"{figure:.2f} s" for figure in added.values()), f"{added['serial'] / added['all']:.1%}"]
    return "\n".join(
        [
            METHOD + table(["Input", "shardsmith", "Bare script", "Time over bare", "Memory"], rows),
            table([*(f"`{stage}`" for stage in SHARED), "Serial", "All", "Serial share"], [cells]),
        ]
    )


def distinct_copies(original: Path, target: Path, numbers: range) -> Path:
    """One CSV with a copy of the rows for each number. Copy 0 is as it was."""
    with target.open("wb") as file:
        for number in numbers:
            letters = bytes(random.Random(number).sample(SWAPPED, len(SWAPPED))) if number else SWAPPED
            with original.open("rb") as rows:
                header = rows.readline()
                file.write(header if number == numbers[0] else b"")
                while block := rows.read(2**24):
                    file.write(block.translate(bytes.maketrans(SWAPPED, letters)))
    return target
