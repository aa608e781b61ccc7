rule curate:
    """Filter chunks, sign them for near-duplicates, and scan them for benchmark items."""
    input:
        needed_by("curate"),
    output:
        receipt("curate"),
    threads: jobs_of("curate").threads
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
    threads: jobs_of("match").threads
    resources:
        mem_mb=memory_for("match"),
        runtime=minutes_for("match"),
    shell:
        NUMBERED_JOB
