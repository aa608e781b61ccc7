rule tokenize:
    """Turn chunks of text into bare ids."""
    input:
        needed_by("tokenize"),
    output:
        receipt("tokenize"),
    threads: threads_for("tokenize")
    resources:
        mem_mb=memory_for("tokenize"),
        runtime=minutes_for("tokenize"),
    shell:
        NUMBERED_JOB
