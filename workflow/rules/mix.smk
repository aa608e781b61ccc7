rule measure:
    """Find how many tokens each training document of some chunks would put in the shards."""
    input:
        needed_by("measure"),
    output:
        receipt("measure"),
    threads: threads_for("measure")
    resources:
        mem_mb=memory_for("measure"),
        runtime=minutes_for("measure"),
    shell:
        NUMBERED_JOB


rule mix:
    """Choose how many copies of each training document fill the budget in the shares of the weights."""
    input:
        needed_by("mix"),
    output:
        receipt("mix", 0),
    threads: threads_for("mix")
    resources:
        mem_mb=memory_for("mix"),
        runtime=minutes_for("mix"),
    shell:
        ONLY_JOB
