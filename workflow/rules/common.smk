import sys

from shardsmith.pipeline.run import Run
from shardsmith.pipeline.sizing import Sizing, on_attempt

this_run = Run(workflow.configfiles, workflow.config_settings.config, workflow.is_main_process)
build = this_run.build
cache = build.cache
on_cluster = workflow.nodes is not None or not workflow.is_main_process
sizing = Sizing(build, workflow.resource_settings.cores or 1, on_cluster)

# Ask glibc for huge pages, and to keep the memory of freed arrays: page faults are otherwise a tenth of a job.
MALLOC = "glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=0x4000000:glibc.malloc.mmap_threshold=0x2000000"
# With no safe path, a user's tokenize.py or datasets.py in this folder would be imported in place of the real one.
JOB = "GLIBC_TUNABLES={MALLOC} PYTHONSAFEPATH=1 {sys.executable:q} -m shardsmith.pipeline.job {log:q} {cache.root:q} {threads}"


wildcard_constraints:
    key="[0-9a-f]+",
    chunk="[0-9a-f]+",
    labels="[0-9a-f]+",


def manifest(stage, key="{key}"):
    return str(cache.manifest(stage, key))


def log_file(stage, name="{key}"):
    return str(cache.logs / stage / f"{name}.log")


def needs(stage, wildcards):
    return sizing.of(stage, wildcards.get("key"), wildcards.get("chunk"))


def threads_for(stage):
    return lambda wildcards: needs(stage, wildcards).threads


def memory_for(stage):
    return lambda wildcards, attempt: on_attempt(needs(stage, wildcards).memory_mb, attempt)


def minutes_for(stage):
    return lambda wildcards, attempt: on_attempt(needs(stage, wildcards).minutes, attempt)
