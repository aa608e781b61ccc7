"""A run's own folder, through which Snakemake's main process and the jobs talk. The next run removes it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shardsmith.store.manifests import read_manifest, write_manifest
from shardsmith.store.plans import Plan

# Not in the cache, whose path is the user's: Snakemake reads braces as wildcards, and hands paths to a cluster's shell.
RUNS = Path(".snakemake/shardsmith")


class StageJobs(msgspec.Struct, frozen=True):
    """How many jobs a stage gets, and what each asks for."""

    count: int = 0
    needs: list[str] = []  # the stages whose jobs must end first
    threads: int = 1
    memory_mb: int = 1200
    minutes: int = 20


class Schedule(msgspec.Struct, frozen=True):
    stages: dict[str, StageJobs]
    share_tasks: bool  # whether a job that ends early takes tasks from the others
    most_minutes: int


class Progress(msgspec.Struct, frozen=True, array_like=True):
    """A line of a job's progress file: a task that it found stale, or one that it has committed."""

    stage: str
    place: str
    bytes: int
    is_done: bool


@dataclass(frozen=True)
class RunFolder:
    name: str

    @property
    def path(self) -> Path:
        return RUNS / self.name

    def save(self, plan: Plan, schedule: Schedule) -> None:
        write_manifest(self.path / "plan.json", plan)
        write_manifest(self.path / "schedule.json", schedule)
        for folder in ("claims", "progress", "errors"):
            (self.path / folder).mkdir(exist_ok=True)

    def plan(self) -> Plan:
        return read_manifest(self.path / "plan.json", Plan)

    def schedule(self) -> Schedule:
        return read_manifest(self.path / "schedule.json", Schedule)

    def receipt(self, stage: str, job: int | str) -> Path:
        """The one output that Snakemake knows of. It deletes a job's outputs before it runs the job."""
        return self.path / stage / f"{job}.done"

    def error_file(self, stage: str, job: int) -> Path:
        return self.path / "errors" / f"{stage}-{job}"

    def errors(self) -> list[str]:
        return [path.read_text(errors="replace") for path in sorted(self.path.glob("errors/*"))]

    def claim(self, place: str, job: int) -> bool:
        """Whether the task is this job's to do. A job that is tried again gets its own claims back."""
        link = self.path / "claims" / place.replace("/", "-")
        with suppress(FileExistsError):
            link.symlink_to(str(job))
        return link.readlink().name == str(job)

    def report(self, writer: str, news: list[Progress]) -> None:
        with (self.path / "progress" / writer).open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(news))

    def read_progress(self, positions: dict[str, int]) -> list[Progress]:
        """The whole lines that were added since the last call with these `positions`, which it moves on."""
        news = []
        for entry in os.scandir(self.path / "progress"):
            start = positions.get(entry.name, 0)
            if entry.stat().st_size > start:
                with Path(entry.path).open("rb") as file:
                    file.seek(start)
                    lines = file.read().rpartition(b"\n")[0]
                positions[entry.name] = start + len(lines) + bool(lines)
                for line in lines.splitlines():
                    with suppress(msgspec.DecodeError):  # a full disk cut it short
                        news.append(msgspec.json.decode(line, type=Progress))
        return news
