"""Run a config's stages in this process, task by task as the workflow's jobs would."""

import os
from collections import Counter

from shardsmith.config.model import Config
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.scheduling import Site, schedule, survey
from shardsmith.pipeline.worker import Worker
from shardsmith.store.cache import mark_as_ours
from shardsmith.store.runs import RunFolder


def plan(**config):
    """What a run does before its first job."""
    build = Build.freeze(Config.model_validate(config))
    for name, found in survey(build).items():
        if found.stale.tasks:
            build.stages[name].check()
    return build


def run_stages(build, until=None, threads=1):
    """Run the stale tasks of each stage, up to the one named. Returns the finished build, and how many ran."""
    mark_as_ours(build.cache.store)
    ran = Counter()
    for name in build.stages:
        stage = Build(build.plan).stages[name]
        for task in stage.tasks():
            if not stage.is_done(task):
                stage.run(task, threads)
                ran[name] += 1
        if name == until:
            break
    return Build(build.plan), ran


def run_as_workers(build):
    """The same through real workers, which remake what is damaged. They keep their files under the working folder."""
    mark_as_ours(build.cache.store)
    run, jobs = RunFolder(os.urandom(4).hex()), schedule(build, survey(build), Site(cores=2))
    run.save(build.plan, jobs)
    for name, stage in jobs.stages.items():
        for number in range(stage.count):
            Worker(run, name, number, threads=1).work()
    return Build(build.plan)


def build_here(until=None, **config):
    return run_stages(plan(**config), until)[0]
