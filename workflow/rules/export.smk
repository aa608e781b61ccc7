rule export:
    """Write the data set in other trainers' layouts."""
    input:
        needed_by("export"),
    output:
        receipt("export"),
    threads: threads_for("export")
    resources:
        mem_mb=memory_for("export"),
        runtime=minutes_for("export"),
    shell:
        NUMBERED_JOB
