rule partition:
    """Label each document with its partition, or with why it is dropped."""
    input:
        needed_by("partition"),
    output:
        receipt("partition", 0),
    priority: 1
    threads: threads_for("partition")
    resources:
        mem_mb=memory_for("partition"),
        runtime=minutes_for("partition"),
    shell:
        ONLY_JOB
