"""Find what is stale, and decide how many jobs each stage gets and what they ask for. Nothing is written here."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from shardsmith.core.errors import UserError
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stage import Stage, Workload
from shardsmith.pipeline.stages import PrepareTokenizer, Split
from shardsmith.store.manifests import find_manifest
from shardsmith.store.meta import read_meta
from shardsmith.store.plans import Publication
from shardsmith.store.runs import Schedule, StageJobs

SUBMISSION_MB = 400  # a submission runs Snakemake twice around its job
USUAL_SUBMISSIONS = 30  # of one stage, unless each would then get more text than the next line says
SUBMISSION_BYTES = 4 * 10**9


@dataclass(frozen=True)
class Site:
    """What a run may use."""

    cores: int  # of this machine or, on a cluster, of one submission
    submissions: int | None = None  # how many may be queued at once, on a cluster
    most_minutes: int = 2**31


@dataclass(frozen=True)
class Staleness:
    stale: Workload
    total: int | None  # None if the tasks follow from a stage that must run first; `stale` is then a guess


def survey(build: Build) -> dict[str, Staleness]:
    found: dict[str, Staleness] = {}
    for name, stage in build.stages.items():
        if any(found[need].stale.tasks for need in stage.needs() if need in found):
            found[name] = Staleness(_guess_work(stage, found), None)
        else:
            tasks = stage.tasks()
            stale = [task for task in tasks if name in build.plan.forced or not stage.is_done(task)]
            found[name] = Staleness(Workload(len(stale), sum(task.bytes for task in stale)), len(tasks))
    return found


def _guess_work(stage: Stage, earlier: Mapping[str, Staleness]) -> Workload:
    """Too low a guess leaves cores idle, and asks a cluster for too little time."""
    build = stage.build
    has_same_tokenizer = PrepareTokenizer.name not in earlier or not earlier[PrepareTokenizer.name].stale.tasks
    guesses = [stage.expected_work(has_same_tokenizer and _only_inputs_changed(build))]
    if stage.unit:  # a chunk that is stale in one stage is stale in the next
        guesses += [
            earlier[need].stale for need in stage.needs() if need in earlier and build.stages[need].unit == stage.unit
        ]
    return Workload(max(1, *(guess.tasks for guess in guesses)), max(guess.bytes for guess in guesses))


def _only_inputs_changed(build: Build) -> bool:
    """Whether the last data set was built in the same way, so that most chunks will be as they were."""
    try:
        last = find_manifest(build.cache.path(f"meta/{read_meta(build.output)['build']}.json"), Publication)
    except UserError:
        return False
    if last is None or build.plan.forced or last.plan.config != build.plan.config:
        return False
    return all(last.plan.stages.get(name) == stage for name, stage in build.plan.stages.items() if name != Split.name)


def schedule(build: Build, staleness: Mapping[str, Staleness], site: Site) -> Schedule:
    stages = {name: _jobs_for(stage, staleness[name].stale, site) for name, stage in build.stages.items()}
    return Schedule(stages, share_tasks=site.submissions is None, most_minutes=site.most_minutes)


def _jobs_for(stage: Stage, work: Workload, site: Site) -> StageJobs:
    if stage.unit is None:
        count = min(work.tasks, 1)
    elif site.submissions is None:
        count = min(work.tasks, site.cores)
    else:
        # Each submission waits in the queue and starts Python, so their number grows more slowly than the work.
        most = max(USUAL_SUBMISSIONS, work.bytes // SUBMISSION_BYTES)
        count = min(math.ceil(math.sqrt(work.tasks)), most, site.submissions)
    resources = stage.resources(work.bytes // max(count, 1))
    threads = max(1, min(resources.most_threads, site.cores // max(count, 1)))
    return StageJobs(
        count,
        needs=[need for need in stage.needs() if need in stage.build.stages],
        threads=0 if resources.is_brief and site.submissions is None and site.cores > 1 else threads,
        memory_mb=math.ceil(resources.memory_mb + (0 if site.submissions is None else SUBMISSION_MB)),
        minutes=math.ceil(resources.minutes),
    )


def free_memory_mb() -> int:
    """What this machine, or the container or allocation around this process, can give to jobs."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip().lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit at this level
                limits.append(int((Path("/sys/fs/cgroup") / folder / "memory.max").read_text()))
    return int(0.9 * min(limits) / 2**20)
