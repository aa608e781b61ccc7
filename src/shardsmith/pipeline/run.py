"""One invocation of Snakemake, as its main process sees it: what happens before the first job and after the last."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from shardsmith.config.model import Config
from shardsmith.core.errors import ERROR_PREFIX, UserError
from shardsmith.pipeline import outcome, slurm
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.console import Console
from shardsmith.pipeline.progress import Watcher
from shardsmith.pipeline.scheduling import Site, schedule, survey
from shardsmith.store.cache import is_ours, mark_as_ours
from shardsmith.store.damage import Damaged
from shardsmith.store.files import remove
from shardsmith.store.locks import lock
from shardsmith.store.runs import RUNS, RunFolder

FOLDER_LOCK = Path(".snakemake/shardsmith.lock")
MOST_ERRORS = 5
LOGGED_RUNS = 20


class Run:
    def __init__(self, config: Config) -> None:
        self.folder = RunFolder(f"{time.strftime('%Y-%m-%dT%H%M%S')}-{os.urandom(3).hex()}")
        self.build = Build.freeze(config)
        for key in config.objective.keys_set_in_vain():
            _say(f"shardsmith: note: objective.{key} has no effect on `{config.objective.name}`.")
        self._locks: list[BinaryIO] = []
        self._console: Console | None = None
        self._watcher: Watcher | None = None

    def plan_jobs(self, site: Site, forced: Collection[str]) -> None:
        """This changes nothing, so a dry run stops here."""
        self.build = self.build.forcing(forced)
        self.staleness = survey(self.build)
        for name, stage in self.build.stages.items():
            if self.staleness[name].stale.tasks:
                stage.check()
        self.schedule = schedule(self.build, self.staleness, site)
        self.has_jobs = any(jobs.count for jobs in self.schedule.stages.values())

    def runs_on_login_node(self, stage: str) -> bool:
        return stage in self.build.stages and self.build.stages[stage].runs_on_login_node()

    def stale_lines(self) -> str:
        return outcome.stale_lines(self.build, self.staleness)

    def quieten(self, is_verbose: bool) -> None:
        self._console = Console(is_verbose)

    def prepare(self) -> None:
        """Take the locks, and leave the plan for the jobs."""
        cache = self.build.cache
        for path, place in ((FOLDER_LOCK, "this folder"), (cache.lock_file, f"the cache {cache.root}")):
            self._locks.append(lock(path, busy=f"another run is using {place}: wait for it to end, or stop it"))
        if self._console:
            self._console.is_our_run = True
        outcome.refuse_foreign_record(self.build)
        mark_as_ours(cache.store)
        for earlier in sorted(filter(is_ours, cache.logs.glob("*/")))[:-LOGGED_RUNS]:
            remove(earlier)
        if self.has_jobs:
            mark_as_ours(cache.logs / self.folder.name)
        # Without their folder, the jobs of a killed run stop at their next task.
        for earlier in RUNS.glob("*"):
            with suppress(OSError):  # one of them has just written to it
                remove(earlier)
        self.folder.save(self.build.plan, self.schedule)

    def start(self, rules: Collection[str], is_quiet: bool) -> None:
        """`rules` are those that get jobs: a target or `--until` may leave some stages out."""
        if self._console and self._console.slurm_name:
            if orphans := slurm.cancel_orphans():
                _say(f"shardsmith: cancelling {orphans} submissions that a killed run left behind.")
            slurm.record_job_name(self._console.slurm_name)
        # All are listed before any goes, since a stage's tasks follow from the files of those before it.
        forced: list[Path] = []
        for name in set(self.build.plan.forced).intersection(rules):
            with suppress(Damaged):  # a stage before it is stale, so its tasks are not known
                forced += self.build.stages[name].files_to_force()
        for path in forced:
            remove(path)
        self._watcher = Watcher(self.build, self.folder, self.schedule, is_quiet)
        self._watcher.start()

    def succeed(self) -> None:
        if not self.has_jobs:
            _say("Nothing to be done: the data set is current.")
        _say(outcome.closing_lines(*self._finish()))

    def fail(self) -> None:
        with suppress(OSError):  # the disk may be full
            self._finish()
        errors = list(dict.fromkeys(filter(None, self.folder.errors())))
        if not errors and self._console and self._console.was_interrupted:
            errors = ["shardsmith: stopped. Run the same command again to go on."]
        elif not errors and self._console:
            cause = "a job failed and left no reason. If it was killed, perhaps for want of memory, run again"
            errors = [*self._console.failed_jobs()[-1:], f"{ERROR_PREFIX}{cause}"]
        for error in errors[:MOST_ERRORS]:
            _say(f"\n{error}")
        _say(f"\nFinished work is kept. The jobs' logs are in {self.build.cache.logs / self.folder.name}")

    def _finish(self) -> tuple[Build, outcome.Tally, outcome.Tally]:
        # Snakemake leaves a timer running, for which the end of every run would wait up to a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        done = {}
        if self._watcher:
            self._watcher.stop()
            done = {name: len(stage.done) for name, stage in self._watcher.stages.items()}
        build = Build(self.build.forcing(()).plan)  # the first remembers how things were
        rebuilt, reused = outcome.count_work(build, self.staleness, done)
        outcome.record_work(build, rebuilt, reused)
        return build, rebuilt, reused


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def stopping_on_user_error() -> Iterator[None]:
    """Snakemake prints a traceback for any exception in a Snakefile, so leave by SystemExit."""
    try:
        yield
    except (UserError, OSError) as error:
        _say(f"\n{ERROR_PREFIX}{error}\n")
        raise SystemExit(1) from None
