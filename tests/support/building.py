"""Run a config's stages in this process, task by task as the workflow's jobs would."""

from collections import Counter

from shardsmith.config.model import Config
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.scheduling import survey
from shardsmith.store.cache import mark_as_ours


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


def build_here(until=None, **config):
    return run_stages(plan(**config), until)[0]
