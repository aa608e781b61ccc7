rule upload:
    """Send what is new in the data set to the URL that `output` names."""
    input:
        needed_by("upload"),
    output:
        receipt("upload", 0),
    localrule: on_login_node("upload")
    threads: threads_for("upload")
    resources:
        mem_mb=memory_for("upload"),
        runtime=minutes_for("upload"),
    shell:
        ONLY_JOB
