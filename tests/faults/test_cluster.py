"""The shipped profile, unedited, on real SLURM."""

from support.corpus import documents, write_csv
from support.sites import wait_for


def test_both_nodes_give_the_local_bytes_and_a_masking_edit_tokenizes_nothing(cluster, project, undisturbed):
    cluster.run(project.configure(**undisturbed.config))
    first = cluster.submissions(project)
    assert {job["node"] for job in first} == {"n1", "n2"}
    assert {job["rules"] for job in first} == {"rule_files_split", "rule_partition", "rule_chunks_mask_tokenize"}
    assert project.shard_bytes() == undisturbed.shard_bytes()

    run = cluster.run(project.configure(objective={"name": "mlm", "mask_probability": 0.3}))
    assert run.jobs.keys() == {"mask", "meta"}
    assert {job["rules"] for job in cluster.submissions(project)[len(first) :]} == {"rule_chunks_mask"}


def test_chunks_share_a_submission(cluster, unfinished, undisturbed):
    cluster.run(unfinished, "--group-components", "chunks=100")
    assert len(cluster.submissions(unfinished)) == 1
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_checkpoint_in_mid_run_submits_no_file_twice(cluster, project, local_bert):
    """The tokenizer is ready while the files are still being split."""
    texts = documents(600)
    sources = [str(write_csv(project.folder / f"{number}.csv", texts[number::6])) for number in range(6)]
    project.configure(sources=sources, tokenizer=local_bert, objective="mlm")
    run = cluster.run(project, "--group-components", "files=2", "chunks=6")
    assert run.jobs == {"split": 6, "partition": 1, "tokenizer": 1, "tokenize": 6, "mask": 6, "meta": 1}
    assert [job["rules"] for job in cluster.submissions(project)].count("rule_files_split") == 3


def test_a_cancelled_submission_alone_is_redone_with_more_memory(cluster, unfinished, undisturbed):
    started = cluster.start(unfinished)
    cancelled = wait_for(lambda: cluster.submissions(unfinished))[0]
    cluster.command("scancel", cancelled["id"])
    assert started.wait().status == 0
    jobs = cluster.submissions(unfinished)
    assert [job["state"] for job in jobs] == ["CANCELLED"] + ["COMPLETED"] * len(undisturbed.meta["train"])
    assert int(jobs[-1]["memory"].rstrip("M")) >= 2 * int(cancelled["memory"].rstrip("M")) - 1
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_submission_out_of_memory_is_retried(cluster, unfinished, undisturbed):
    for manifest in unfinished.folder.glob(".shardsmith/partition/*.json"):
        manifest.unlink()
    cluster.run(unfinished, "--set-resources", "partition:mem_mb=10 if attempt == 1 else 900")
    states = [job["state"] for job in cluster.submissions(unfinished) if job["rules"] == "rule_partition"]
    assert len(states) == 2 and states[0] != "COMPLETED"
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()
