rule export:
    """Write the data set in another trainer's layout."""
    input:
        rules.meta.output,
    output:
        manifest("export"),
    log:
        log_file("export"),
    resources:
        mem_mb=memory_for("export"),
        runtime=minutes_for("export"),
    shell:
        JOB + " export {wildcards.key}"
