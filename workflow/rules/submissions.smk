from shardsmith.pipeline.submissions import deal

# Snakemake's --group-components alone will not do. It groups afresh at each checkpoint, on top of its earlier groups, so
# they overlap and grow: jobs run twice. Here each submission is a group of its own, and takes all jobs of its name.
submissions = {}


def grouped(kind, items, outputs):
    """Deal the files or chunks out to submissions, once a run, and return their outputs."""
    if workflow.is_main_process and on_cluster and workflow.group_settings and kind not in submissions:
        sizes = workflow.group_settings.group_components
        submissions[kind] = deal(kind, zip(items, outputs), sizes.get(kind))
        workflow.parent_groupids.update(dict.fromkeys(submissions[kind].values(), kind))
        workflow.group_settings.group_components = {**sizes, kind: sys.maxsize}
    return [str(output) for output in dict.fromkeys(outputs)]


def submission_for(kind, wildcard):
    return lambda wildcards: submissions.get(kind, {}).get(wildcards[wildcard], kind)
