"""Near-dedup of up to 20 million short documents: how time and memory grow."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.harness import table
from benchmarks.projects import BERT, build, configure

STAGES = ("curate", "match", "partition")
# Documents, and how many of them are distinct.
CASES = [(2_000_000, 1_800_000), (20_000_000, 18_000_000), (1_000_000, 1)]
WORDS = 12
METHOD = """\
`dedup: near` on lines of 12 words drawn from real prose, from an empty cache up to the end of `partition`, which also
lists the matches. Stages give their jobs' CPU seconds in all, and the largest job's peak memory.

"""


def run(corpus: Path, work: Path) -> str:
    with (corpus / "sentences.txt").open() as file:
        words = np.array(sorted({word for word in file.read(10**6).lower().split() if word.isalpha()}), object)
    rows = []
    for documents, distinct in [(10_000, 9000), *CASES]:  # the first compiles the kernels
        project = configure(work / "project", sources="lines.txt", tokenizer=BERT, objective="tokens", dedup="near")
        write_lines(project / "lines.txt", words, documents, distinct)
        whole = build(project, "--until", "partition")
        [listing] = project.glob(".shardsmith/*/partition/*/matches.jsonl")
        with listing.open("rb") as file:
            counts = [documents, documents - distinct, sum(1 for _ in file)]
        stages = [usage(project, stage) for stage in STAGES]
        rows.append(
            [*(f"{count:,}" for count in counts), f"{whole.seconds:.1f} s", f"{whole.cpu_seconds:.1f} s", *stages]
        )
        shutil.rmtree(project)
    header = ["Documents", "Copies", "Dropped", "Wall time", "CPU", *(f"`{stage}`" for stage in STAGES)]
    return METHOD + table(header, rows[1:])


def write_lines(path: Path, words: np.ndarray, documents: int, distinct: int) -> None:
    """The copies come last, in upper case."""
    choices = np.random.default_rng(0).integers(len(words), size=(distinct, WORDS), dtype=np.uint16)
    with path.open("w") as file:
        for numbers in np.array_split(np.arange(documents), documents // 100_000 + 1):
            lines = map(" ".join, words[choices[numbers % distinct]].tolist())
            cased = (
                line if number < distinct else line.upper()
                for number, line in zip(numbers.tolist(), lines, strict=True)
            )
            file.write("\n".join(cased) + "\n")


def usage(project: Path, stage: str) -> str:
    """From the last line of each job's log."""
    lines = [log.read_text().splitlines()[-1].split() for log in project.glob(f".shardsmith/logs/*/{stage}-*.log")]
    return f"{sum(float(line[3]) for line in lines):.1f} s, {max(int(line[7]) for line in lines)} MB"
