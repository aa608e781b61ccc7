"""What the report adds to a run, and how long `inspect` and `verify` take."""

import sys
from pathlib import Path

from benchmarks.harness import Measurement, measure, program, table
from benchmarks.projects import GPT2, build, configure

REPEATS = 3
RENDER = """
from pathlib import Path
from shardsmith.store.meta import read_meta
from shardsmith.report.page import render_report
render_report(Path("results"), read_meta(Path("results")))
"""


def run(corpus: Path, work: Path) -> str:
    shares, commands = [], []
    for file in ("prose.csv", "big.csv"):
        project = configure(work / Path(file).stem, sources=[str(corpus / file)], tokenizer=GPT2, objective="causal")
        whole = build(project)
        report = _fastest(sys.executable, "-c", RENDER, cwd=project)
        shares.append([file, f"{whole.seconds:.1f}", f"{report.seconds:.2f}", f"{report.seconds / whole.seconds:.1%}"])
        shard_mb = sum(shard.stat().st_size for shard in project.glob("results/*/*.arrow")) / 1e6
        for name in ("inspect", "verify"):
            cost = _fastest(program("shardsmith"), name, cwd=project)
            commands.append([f"`{name}`", file, f"{shard_mb:,.0f}", f"{cost.seconds:.2f}", f"{cost.peak_mb:.0f}"])
    return "\n".join(
        [
            "Each file becomes `causal` rows with GPT-2's tokenizer, on 2 cores. The report is then rendered again in "
            "a process of its own. That overstates its cost, since a run has already paid for starting Python and "
            f"for most imports. All but the whole run are the best of {REPEATS}, with files in the page cache.\n",
            table(["Corpus", "Whole run (s)", "Report (s)", "Share"], shares),
            table(["Command", "Corpus", "Shards (MB)", "Seconds", "Peak memory (MB)"], commands),
        ]
    )


def _fastest(*command: str | Path, cwd: Path) -> Measurement:
    return min((measure(*command, cwd=cwd) for _ in range(REPEATS)), key=lambda measurement: measurement.seconds)
