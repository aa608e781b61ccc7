from support.curating import curated_project
from support.project import Project


def test_curation_on_the_cluster_with_a_killed_job_gives_the_local_bytes(cluster, project, tmp_path, local_bert):
    config = curated_project(tmp_path, 600) | {"tokenizer": local_bert}
    local = Project(tmp_path / "local").configure(**config)
    local.run(cores=1)
    assert {"duplicate", "contaminated", "where.id"} <= local.meta["total"]["dropped"].keys()

    started = cluster.start(project.configure(**config))
    started.pause_job("curate").kill()
    assert started.wait().status == 0
    assert {"rule_curate", "rule_match"} <= {job["rules"] for job in cluster.submissions(project)}
    assert project.shard_bytes() == local.shard_bytes()
    assert (project.output / "matches.jsonl").read_bytes() == (local.output / "matches.jsonl").read_bytes()
