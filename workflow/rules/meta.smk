def masked_chunks(wildcards):
    checkpoints.tokenizer.get()
    this_run.check_tokenizer()
    checkpoints.partition.get()
    return [str(path) for path in dict.fromkeys(build.mask_manifests())]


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
    localrule: True
    resources:
        mem_mb=memory_for("meta"),
        runtime=minutes_for("meta"),
    shell:
        JOB + " meta {build.key}"
