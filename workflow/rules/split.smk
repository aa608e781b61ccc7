rule split:
    """Parse the records of a file or a batch of small files, hash each document, and write text chunks."""
    output:
        manifest("split"),
    log:
        log_file("split"),
    group:
        submission_for("files", "key")
    threads: threads_for("split")
    resources:
        mem_mb=memory_for("split"),
        runtime=minutes_for("split"),
    shell:
        JOB + " split {wildcards.key}"


if hub_splits := [key for source in build.config.sources if source.needs_network for key in build.splits[source.name]]:

    # Compute nodes may have no network.
    use rule split as split_hub with:
        wildcard_constraints:
            key="|".join(hub_splits),
        group:
            None
        localrule: True

    ruleorder: split_hub > split
