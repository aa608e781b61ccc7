rule split:
    """Read parts of the sources, hash each document, and cut the documents into chunks."""
    input:
        needed_by("split"),
    output:
        receipt("split"),
    threads: threads_for("split")
    resources:
        mem_mb=memory_for("split"),
        runtime=minutes_for("split"),
    shell:
        NUMBERED_JOB


rule split_hub:
    """The same for data sets on the Hub, which compute nodes may have no network to reach."""
    input:
        needed_by("split_hub"),
    output:
        receipt("split_hub"),
    localrule: on_login_node("split_hub")
    threads: threads_for("split_hub")
    resources:
        mem_mb=memory_for("split_hub"),
        runtime=minutes_for("split_hub"),
    shell:
        NUMBERED_JOB
