rule curate:
    """Filter chunks, sign them for near-duplicates, and scan them for benchmark items."""
    input:
        needed_by("curate"),
    output:
        receipt("curate"),
    threads: threads_for("curate")
    resources:
        mem_mb=memory_for("curate"),
        runtime=minutes_for("curate"),
    shell:
        NUMBERED_JOB


rule match:
    """Find near-duplicates across the corpus, a bucket of signature keys at a time."""
    input:
        needed_by("match"),
    output:
        receipt("match"),
    threads: threads_for("match")
    resources:
        mem_mb=memory_for("match"),
        runtime=minutes_for("match"),
    shell:
        NUMBERED_JOB
