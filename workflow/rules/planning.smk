import atexit

from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError
from shardsmith.pipeline import slurm
from shardsmith.pipeline.run import Run, stopping_on_user_error
from shardsmith.pipeline.scheduling import Site, free_memory_mb
from shardsmith.pipeline.stages import STAGES

output_settings = workflow.output_settings
with stopping_on_user_error():
    this_run = Run(read_config(workflow.configfiles, workflow.config_settings.config))
if not output_settings.dryrun:
    this_run.quieten(is_verbose=output_settings.verbose or output_settings.printshellcmds)


def find_site():
    cores = workflow.resource_settings.cores or 1
    # `--jobs` alone says too little, since a local run may have it too. A dry run hides its executor.
    if workflow.nodes is None or not workflow.non_local_exec_or_dryrun:
        if "mem_mb" not in workflow.global_resources:
            workflow.register_resource("mem_mb", free_memory_mb())
        return Site(cores)
    defaults = workflow.resource_settings.default_resources or {}
    partition = defaults["slurm_partition"].raw if "slurm_partition" in defaults else None
    return Site(cores, workflow.nodes, slurm.most_minutes(partition and str(partition).strip("'\"")))


def plan_jobs():
    """Called as Snakemake builds its graph. Only then are the executor, the forced rules and the user's hooks known."""
    with stopping_on_user_error():
        if workflow.touch:
            raise UserError("`--touch` cannot serve: shardsmith finds what is stale by content, and not by times")
        forced = STAGES if workflow.dag_settings.forceall else workflow.dag_settings.forcerun
        this_run.plan_jobs(find_site(), forced)
        if output_settings.dryrun:
            atexit.register(print, f"\n{this_run.stale_lines()}")  # last, below Snakemake's list of jobs
        elif workflow.executor_plugin:  # `--dag` and the like have none, and change nothing
            this_run.prepare()
            # Snakemake keeps one hook of each kind, so ours go in front of any that the user's Snakefile has set.
            workflow.onstart(in_turn(start_jobs, workflow._onstart))
            workflow.onsuccess(in_turn(this_run.succeed, workflow._onsuccess))
            workflow.onerror(in_turn(this_run.fail, workflow._onerror))
    return this_run.schedule


def in_turn(ours, theirs):
    def hook(log):
        ours()
        theirs(log)

    return hook


def start_jobs():
    with stopping_on_user_error():
        if workflow.executor_plugin.name == "slurm":
            slurm.require_status_command(workflow.executor_settings.status_command)
        this_run.start({job.rule.name for job in workflow.dag.needrun_jobs()}, is_quiet=bool(output_settings.quiet))
