"""One case, run from cold by shardsmith or by one of the scripts in baselines/."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import Measurement, measure
from benchmarks.projects import BERT, GPT2, T5, build, configure

BASELINES = Path(__file__).parent / "baselines"
LENGTHS = {"tokens": 0, "causal": 1024, "mlm": 128, "span": 512}
FAMILIES = {"gpt2": (GPT2, "causal"), "BERT": (BERT, "mlm"), "T5": (T5, "span")}  # each with its usual objective
CUT_AGAIN = """
import time, numpy
from shardsmith.store.runs import RUNS, RunFolder
from shardsmith.pipeline.build import Build
[stored] = Build(RunFolder(next(RUNS.iterdir()).name).plan()).stages["split"].streams
start = time.process_time()
stored.run(0, 1)
print(time.process_time() - start)
"""


@dataclass
class Case:
    work: Path
    file: Path
    tokenizer: str
    objective: str

    @property
    def project(self) -> Path:
        return self.work / "project"

    @property
    def column(self) -> str:
        return "domain" if self.file.name.startswith("domains") else "text"

    @property
    def saved_tokenizer(self) -> Path:
        """What our run saved, so that no contender after it waits for the network."""
        return self.project / "results" / "tokenizer"

    def ours(self, cold: bool = True, **objective: Any) -> Measurement:
        if cold:
            shutil.rmtree(self.project, ignore_errors=True)
        source = {"path": str(self.file)} | ({"column": self.column} if self.file.suffix == ".csv" else {})
        objective = {"name": self.objective, **objective}
        return build(configure(self.project, sources=[source], tokenizer=self.tokenizer, objective=objective))

    def bare_engine(self) -> Measurement:
        return self.baseline("with_bare_engine.py", self.file, self.column, self.saved_tokenizer / "tokenizer.json")

    def datasets_map(self) -> Measurement:
        objective, length = self.objective, str(LENGTHS[self.objective])
        return self.baseline("with_datasets_map.py", self.file, self.column, self.saved_tokenizer, objective, length)

    def baseline(self, script: str, *arguments: str | Path, python: str | Path = sys.executable) -> Measurement:
        out = self.work / "baseline"
        out.mkdir()
        try:
            return measure(python, BASELINES / script, *arguments, out)
        finally:
            shutil.rmtree(out)

    def disk_ratio(self) -> float:
        """The cache and the output, with hard links counted once, over the input."""
        files = (path.stat() for name in (".shardsmith", "results") for path in (self.project / name).rglob("*"))
        return sum({status.st_ino: status.st_size for status in files}.values()) / self.file.stat().st_size

    def cutting_seconds(self) -> float:
        """The CPU time in which one `split` job makes chunks of a finished run's parts."""
        return float(measure(sys.executable, "-c", CUT_AGAIN, cwd=self.project).output)

    def jobs(self, stage: str) -> list[Measurement]:
        """What each of the stage's jobs wrote as the last line of its log."""
        lines = (
            log.read_text().splitlines()[-1].split() for log in self.project.glob(f".shardsmith/logs/*/{stage}-*.log")
        )
        return [Measurement(float(words[1]), float(words[3]), float(words[7]), "") for words in lines]
