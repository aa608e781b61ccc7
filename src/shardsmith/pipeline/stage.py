"""What the planner and the workers need to know of a stage.

Every job and every start of Snakemake imports all stages, so a stage imports what is heavy only where it uses it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import msgspec

if TYPE_CHECKING:
    from shardsmith.config.model import Config
    from shardsmith.pipeline.build import Build

START_UP_MINUTES = 2


@dataclass(frozen=True)
class Task:
    """The unit of staleness. It is committed whole or not at all, and gives the same bytes whenever it is run."""

    place: str  # its files in the cache's store are named `place.*`, or lie under `place/`
    bytes: int  # of text: what its time and its share of the progress follow

    @property
    def table(self) -> str:
        """The place of its result, for a stage that stores one table for each task."""
        return f"{self.place}.table"


@dataclass(frozen=True)
class Workload:
    tasks: int
    bytes: int


@dataclass(frozen=True)
class Resources:
    """What one job asks for."""

    memory_mb: float
    minutes: float
    most_threads: int = 1  # that it can use, if there are cores to spare
    is_brief: bool = False  # it mostly starts up or waits, so no other job should wait for its core


Settings = TypeVar("Settings", bound=msgspec.Struct)
OwnTask = TypeVar("OwnTask", bound=Task)


class Stage(Generic[Settings, OwnTask]):
    name: ClassVar[str]  # that of its rule
    version: ClassVar[int]  # raise it when a change to the code changes what the stage writes
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions shape what it writes
    unit: ClassVar[str | None] = None  # what a task is, for people; None if the stage has a single job
    settings_type: type[Settings]

    def __init__(self, build: Build) -> None:
        self.build, self.cache = build, build.cache

    @classmethod
    def freeze(cls, config: Config) -> Settings | None:
        """All that the stage takes from the config and the file system, as a run starts. None leaves it out."""
        raise NotImplementedError

    @classmethod
    def folder_name(cls) -> str:
        """The folder of the cache's store in which its tasks' places lie. It also counts under that name."""
        return cls.name

    @classmethod
    def libraries_for(cls, config: Config) -> Sequence[str]:
        return cls.libraries

    @cached_property
    def settings(self) -> Settings:
        return msgspec.json.decode(self.build.plan.stages[self.name].settings, type=self.settings_type)

    @cached_property
    def code(self) -> tuple[int, dict[str, str]]:
        """The versions that belong in the key of every task."""
        return self.version, self.build.plan.stages[self.name].versions

    def needs(self) -> Sequence[str]:
        """The stages that must end before this one starts, if the build has them."""
        return ()

    def tasks(self) -> Sequence[OwnTask]:
        """Known once the stages that it needs are done. Raises `Damaged` if one of their manifests is."""
        raise NotImplementedError

    def is_done(self, task: OwnTask) -> bool:
        """A quick look. What a task wrote is checked in full when it is read."""
        raise NotImplementedError

    def run(self, task: OwnTask, threads: int) -> None:
        raise NotImplementedError

    def check(self) -> None:
        """Raise `UserError` for what would make a stale task fail. It is called before any job runs."""

    def expected_work(self, only_inputs_changed: bool) -> Workload:
        """A guess at the stale tasks, for when they cannot be known yet. It sets only the jobs' number and time."""
        return Workload(1, self.build.text_bytes)

    def resources(self, text_bytes: int) -> Resources:
        """For a job that gets tasks of that size in all."""
        raise NotImplementedError

    def runs_on_login_node(self) -> bool:
        return False

    def places(self) -> list[str]:
        """Where all that it keeps in the cache's store lies."""
        return [task.place for task in self.tasks()]

    def files(self) -> list[Path]:
        """The files and folders at those places."""
        places = set(map(self.cache.path, self.places()))
        entries = (path for folder in {place.parent for place in places} for path in folder.glob("*"))
        return [path for path in entries if path.with_name(path.name.partition(".")[0]) in places]

    def files_to_force(self) -> list[Path]:
        """What is removed to make all its tasks stale."""
        return self.files()


def minutes(text_bytes: int, slowest_mb_a_minute: float) -> float:
    """Give a tenth or less of what one core does, since a cluster's disks and cores are shared."""
    return START_UP_MINUTES + text_bytes / 1e6 / slowest_mb_a_minute
