"""The `partition` job on 20 million short rows, with and without `dedup`."""

from pathlib import Path

from benchmarks.contenders import Case
from benchmarks.corpora import many_domains
from benchmarks.harness import table
from benchmarks.projects import BERT, build, configure

ROWS = 20_000_000
METHOD = (
    "The `partition` job on 20 million domain names. Memory is the whole process's peak, the interpreter included.\n\n"
)


def run(corpus: Path, work: Path) -> str:
    distinct, half = many_domains(corpus, work, ROWS), many_domains(corpus, work, ROWS // 2)
    cases = {"No `dedup`": [distinct], "`dedup`, all distinct": [distinct], "`dedup`, each text twice": [half, half]}
    rows = []
    for number, (name, files) in enumerate(cases.items()):
        case = Case(work / str(number), files[0], BERT, "tokens")
        sources = [{"path": str(file), "column": case.column} for file in files]
        configure(case.project, sources=sources, tokenizer=BERT, objective="tokens", dedup=number > 0)
        build(case.project, "--until", "partition")
        [job] = case.jobs("partition")
        rows.append([name, f"{job.seconds:.1f} s", f"{job.peak_mb:.0f} MB", f"{job.peak_mb * 2**20 / ROWS:.1f}"])
    return METHOD + table(["Case", "Time", "Memory", "Bytes a row"], rows)
