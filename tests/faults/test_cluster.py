"""The shipped profile, unedited, on real SLURM."""

import re
import subprocess
from contextlib import chdir

from support.building import plan
from support.corpus import documents, write_csv
from support.sites import wait_for

from shardsmith.core.texts import to_strings
from shardsmith.pipeline.stages import Split
from shardsmith.store.segments import read_texts


def test_both_nodes_give_the_local_bytes_and_a_masking_edit_tokenizes_nothing(cluster, project, undisturbed):
    cluster.run(project.configure(**undisturbed.config))
    first = cluster.submissions(project)
    assert {job["node"] for job in first} == {"n1", "n2"}
    assert {job["rules"] for job in first} == {"rule_split", "rule_partition", "rule_tokenize", "rule_mask"}
    assert project.shard_bytes() == undisturbed.shard_bytes()

    run = cluster.run(project.configure(objective={"name": "mlm", "mask_probability": 0.3}))
    assert run.jobs.keys() == {"mask", "meta"}
    assert {job["rules"] for job in cluster.submissions(project)[len(first) :]} == {"rule_mask"}


def test_jobs_limits_the_submissions_and_the_users_own_job_is_left_alone(cluster, unfinished, undisturbed):
    folder = f"--chdir={unfinished.folder}"
    theirs = cluster.command(
        "sbatch", "--parsable", "--hold", "--job-name=shardsmith_mine", folder, "--wrap=true"
    ).strip()
    cluster.run(unfinished, "--jobs", "1", "--group-components", "chunks=100")
    jobs = cluster.submissions(unfinished)
    cluster.command("scancel", theirs)
    assert [job["state"] for job in jobs] == ["PENDING", "COMPLETED", "COMPLETED"]
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_several_nodes_read_one_file(cluster, project, local_bert):
    texts = documents(20_000)
    project.configure(sources=[str(write_csv(project.folder / "a.csv", texts))], tokenizer=local_bert, objective="mlm")
    run = cluster.run(project.configure(chunk_mb=4), "--until", "split")
    assert run.jobs["split"] > 2 and len(cluster.submissions(project)) == 2
    with chdir(project.folder):
        build = plan(**project.config)
        assert [
            text for _, chunk in build[Split].chunks() for text in to_strings(read_texts(build.cache, chunk))
        ] == texts


def test_no_job_asks_for_more_time_than_its_partition_allows(cluster, unfinished):
    cluster.command("scontrol", "create", "PartitionName=brief", "Nodes=n1,n2", "MaxTime=2")
    flags = ("--profile", "profiles/slurm", "--dry-run", "--default-resources", "slurm_partition=brief")
    done = subprocess.run(
        [*cluster.prefix, "snakemake", *flags],
        cwd=unfinished.folder,
        env=cluster.environment,
        capture_output=True,
        text=True,
    )
    assert set(re.findall(r"runtime=(\d+)", done.stdout)) == {"2"}


def test_a_cancelled_submission_alone_is_redone_with_more_memory(cluster, unfinished, undisturbed):
    started = cluster.start(unfinished)
    cancelled = wait_for(lambda: cluster.submissions(unfinished))[0]
    cluster.command("scancel", cancelled["id"])
    assert started.wait().status == 0
    jobs = cluster.submissions(unfinished)
    assert [job["state"] for job in jobs] == ["CANCELLED"] + ["COMPLETED"] * 4
    assert max(int(job["memory"].rstrip("M")) for job in jobs) >= 2 * int(cancelled["memory"].rstrip("M")) - 1
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_submission_out_of_memory_is_retried(cluster, unfinished, undisturbed):
    for manifest in unfinished.cache.store.glob("partition/*.json"):
        manifest.unlink()
    cluster.run(unfinished, "--set-resources", "partition:mem_mb=10 if attempt == 1 else 900")
    states = [job["state"] for job in cluster.submissions(unfinished) if job["rules"] == "rule_partition"]
    assert len(states) == 2 and states[0] != "COMPLETED"
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()
