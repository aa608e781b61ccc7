rule meta:
    """Publish the shards, the tokenizer, the card, the report and the meta file."""
    input:
        needed_by("meta"),
    output:
        receipt("meta", 0),
    localrule: on_login_node("meta")
    threads: threads_for("meta")
    resources:
        mem_mb=memory_for("meta"),
        runtime=minutes_for("meta"),
    shell:
        ONLY_JOB
