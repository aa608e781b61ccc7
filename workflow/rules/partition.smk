checkpoint partition:
    """Label each document train, valid, test, duplicate or leak."""
    input:
        lambda wildcards: grouped("files", build.split_keys, [cache.manifest("split", key) for key in build.split_keys]),
    output:
        build.manifest("partition"),
    log:
        log_file("partition", build.settings["partition"]),
    resources:
        mem_mb=memory_for("partition"),
        runtime=minutes_for("partition"),
    shell:
        JOB + " partition {build.settings[partition]}"
