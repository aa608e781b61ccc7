rule mask:
    """Filter, shuffle, slice or pack, and mask a chunk's ids, and write its shards."""
    input:
        lambda wildcards: str(cache.ids(cache.settings(wildcards.key)["tokenize"], wildcards.chunk)),
    output:
        str(cache.mask_manifest("{key}", "{chunk}", "{labels}")),
    log:
        log_file("mask", "{key}/{chunk}-{labels}"),
    group:
        submission_for("chunks", "chunk")
    resources:
        mem_mb=memory_for("mask"),
        runtime=minutes_for("mask"),
    shell:
        JOB + " mask {wildcards.key} {wildcards.chunk} {wildcards.labels}"
