import functools
import os
import sys

from shardsmith.store.runs import RunFolder, StageJobs

# A cluster job parses the Snakefile again. It finds the run here, and so never reads a config that has since changed.
RUN_VARIABLE = "SHARDSMITH_RUN"

if workflow.is_main_process:

    include: "planning.smk"


# A second `if`, because snakefmt cannot parse an `else` that follows an `include`.
if workflow.is_main_process:
    run_folder, schedule = this_run.folder, functools.cache(plan_jobs)
    os.environ[RUN_VARIABLE] = run_folder.name
else:
    run_folder = RunFolder(os.environ[RUN_VARIABLE])
    schedule = functools.cache(run_folder.schedule)

# Ask glibc for huge pages, and to keep the memory of freed arrays: page faults are otherwise a tenth of a job.
MALLOC = "glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=0x4000000:glibc.malloc.mmap_threshold=0x2000000"
# With no safe path, a user's tokenize.py or datasets.py in this folder would be imported in place of the real one.
PYTHON = "GLIBC_TUNABLES={MALLOC} PYTHONSAFEPATH=1 {sys.executable:q}"
ONLY_JOB = PYTHON + " -m shardsmith.pipeline.job {run_folder.name} {rule} 0 {threads}"
NUMBERED_JOB = PYTHON + " -m shardsmith.pipeline.job {run_folder.name} {rule} {wildcards.job} {threads}"


def jobs_of(stage):
    return schedule().stages.get(stage, StageJobs())


def receipts(*stages):
    """Those of all the jobs that these stages get in this run: none, if nothing in them is stale."""
    return [str(run_folder.receipt(stage, job)) for stage in stages for job in range(jobs_of(stage).count)]


def needed_by(stage):
    return lambda wildcards: receipts(*jobs_of(stage).needs)


def on_login_node(stage):
    return workflow.is_main_process and this_run.runs_on_login_node(stage)


def threads_for(stage):
    return lambda wildcards: jobs_of(stage).threads


def receipt(stage, job="{job}"):
    return str(run_folder.receipt(stage, job))


def memory_for(stage):
    """Each retry asks for twice as much."""
    return lambda wildcards, attempt: jobs_of(stage).memory_mb * 2 ** (attempt - 1)


def minutes_for(stage):
    return lambda wildcards, attempt: min(jobs_of(stage).minutes * 2 ** (attempt - 1), schedule().most_minutes)
