rule tokenize:
    """Turn chunks of text into bare ids."""
    input:
        needed_by("tokenize"),
    output:
        receipt("tokenize"),
    threads: jobs_of("tokenize").threads
    resources:
        mem_mb=memory_for("tokenize"),
        runtime=minutes_for("tokenize"),
    shell:
        NUMBERED_JOB
