"""Time a command in a process of its own, and lay results out as a table."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest single process
    output: str


# A child starts with its parent's peak memory on record, so a small process in between does the measuring.
MEASURER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024}")
sys.exit(status != 0)
"""


def measure(*command: str | Path, cwd: Path | None = None) -> Measurement:
    words = [sys.executable, "-S", "-c", MEASURER, *command]
    done = subprocess.run(words, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-4000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, cpu_seconds, peak_mb = map(float, figures.split())
    return Measurement(seconds, cpu_seconds, peak_mb, output)


def medians(*contenders: Callable[[], Measurement], rounds: int = 3) -> list[Measurement]:
    """Run them in turn, several times over, and give each one's run of median time."""
    runs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [sorted(own, key=lambda run: run.seconds)[rounds // 2] for own in zip(*runs, strict=True)]


def program(name: str) -> Path:
    """A command of the environment that runs the benchmarks."""
    return Path(sys.executable).parent / name


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
