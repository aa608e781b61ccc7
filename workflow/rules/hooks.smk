from shardsmith.pipeline.orphans import cancel_orphans
from shardsmith.pipeline.sizing import free_memory_mb

if not on_cluster and "mem_mb" not in workflow.global_resources:
    workflow.register_resource("mem_mb", free_memory_mb())


onstart:
    this_run.start()
    if workflow.executor_plugin.name == "slurm":
        cancel_orphans()
    if workflow.local_exec:
        # The limiter protects cluster schedulers, and its timer holds up the end of every run by a second.
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    print(this_run.summary(), file=sys.stderr)


onerror:
    print(this_run.failures(), file=sys.stderr)
    # Snakemake would go on to warn of incomplete files, and there are none.
    workflow.execution_settings.keep_incomplete = False
