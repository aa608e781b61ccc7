rule tokenize:
    """Turn a chunk's text into bare ids."""
    input:
        # Only for a file that no rule declares. If a job's output is ancient, and appears while a checkpoint is being
        # evaluated, Snakemake drops every later job and reports success.
        ancient(str(cache.text("{chunk}"))),
    output:
        str(cache.ids("{key}", "{chunk}")),
    log:
        log_file("tokenize", "{key}/{chunk}"),
    # The longest jobs go first, so that the short `mask` jobs fill the cores at the end.
    priority: lambda wildcards: cache.text(wildcards.chunk).stat().st_size / 1e9
    group:
        submission_for("chunks", "chunk")
    threads: threads_for("tokenize")
    resources:
        mem_mb=memory_for("tokenize"),
        runtime=minutes_for("tokenize"),
    shell:
        JOB + " tokenize {wildcards.key} {wildcards.chunk}"
