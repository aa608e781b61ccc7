trains = build.config.tokenizer.train is not None
evaluation = [build.manifest("evaluate")] if build.settings["evaluate"] else []


checkpoint tokenizer:
    """Fetch or train the tokenizer, and save it for every later job."""
    input:
        rules.partition.output if trains else [],
    output:
        build.manifest("tokenizer"),
    log:
        log_file("tokenizer", build.settings["tokenizer"]),
    priority: 1
    # Fetching needs the network, which compute nodes may not have. Training is heavy, and needs none.
    localrule: not trains
    threads: threads_for("tokenizer")
    resources:
        mem_mb=memory_for("tokenizer"),
        runtime=minutes_for("tokenizer"),
    shell:
        JOB + " tokenizer {build.settings[tokenizer]}"


if evaluation:

    ruleorder: tokenizer > baseline

    rule baseline:
        """Fetch a tokenizer to compare with."""
        output:
            manifest("tokenizer"),
        log:
            log_file("tokenizer"),
        localrule: True
        resources:
            mem_mb=memory_for("baseline"),
        shell:
            JOB + " tokenizer {wildcards.key}"

    rule evaluate:
        """Compare the tokenizer with the baselines, on documents that training never saw."""
        input:
            rules.partition.output,
            rules.tokenizer.output,
            [manifest("tokenizer", key) for key in build.baseline_keys],
        output:
            evaluation,
        log:
            log_file("evaluate", build.settings["evaluate"]),
        resources:
            mem_mb=memory_for("evaluate"),
            runtime=minutes_for("evaluate"),
        shell:
            JOB + " evaluate {build.settings[evaluate]}"
