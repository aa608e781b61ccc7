def masked_chunks(wildcards):
    checkpoints.tokenizer.get()
    this_run.check_tokenizer()
    checkpoints.partition.get()
    return grouped("chunks", [chunk["name"] for chunk in build.chunks], this_run.mask_manifests())


rule meta:
    """Publish the shards, the tokenizer, the card, the report and the meta file."""
    input:
        rules.partition.output,
        rules.tokenizer.output,
        evaluation,
        masked_chunks,
    output:
        build.receipt,
    log:
        log_file("meta", build.key),
    # Linking is light work. Copying to another file system is not.
    localrule: build.can_link
    resources:
        mem_mb=memory_for("meta"),
        runtime=minutes_for("meta"),
    shell:
        JOB + " meta {build.key}"
