rule tokenizer:
    """Fetch or train the tokenizer, and save it for every later job."""
    input:
        needed_by("tokenizer"),
    output:
        receipt("tokenizer", 0),
    priority: 1
    localrule: on_login_node("tokenizer")
    threads: threads_for("tokenizer")
    resources:
        mem_mb=memory_for("tokenizer"),
        runtime=minutes_for("tokenizer"),
    shell:
        ONLY_JOB


rule baseline:
    """Fetch the tokenizers to compare with."""
    input:
        needed_by("baseline"),
    output:
        receipt("baseline", 0),
    localrule: on_login_node("baseline")
    threads: threads_for("baseline")
    resources:
        mem_mb=memory_for("baseline"),
        runtime=minutes_for("baseline"),
    shell:
        ONLY_JOB


rule evaluate:
    """Compare the tokenizer with the baselines, on documents that training never saw."""
    input:
        needed_by("evaluate"),
    output:
        receipt("evaluate", 0),
    threads: threads_for("evaluate")
    resources:
        mem_mb=memory_for("evaluate"),
        runtime=minutes_for("evaluate"),
    shell:
        ONLY_JOB
