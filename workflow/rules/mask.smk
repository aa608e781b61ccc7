rule mask:
    """Filter, shuffle, slice or pack, and mask the ids of chunks, and write their shards."""
    input:
        needed_by("mask"),
    output:
        receipt("mask"),
    threads: threads_for("mask")
    resources:
        mem_mb=memory_for("mask"),
        runtime=minutes_for("mask"),
    shell:
        NUMBERED_JOB
