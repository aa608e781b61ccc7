"""Each fault, here and on the cluster: the same command finishes the work, with the bytes of an undisturbed run."""

import os
import resource
import shutil
from contextlib import suppress

import psutil
from support.corpus import documents, write_csv
from support.project import runs_in
from support.requirements import require
from support.sites import Cluster, Workstation, wait_for


def finished_chunks(project):
    return len(list(project.cache.store.glob("tokenize/*/*.table")))


def test_a_killed_job(site, unfinished, undisturbed):
    started = site.start(unfinished)
    started.pause_job("mask").kill()
    first = started.wait()
    # The cluster's profile retries by itself.
    assert (first.status == 0) == isinstance(site, Cluster)
    assert isinstance(site, Cluster) or "If it was killed" in first.output
    finished = finished_chunks(unfinished)
    assert site.run(unfinished).jobs["tokenize"] == finished_chunks(undisturbed) - finished
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_killed_snakemake_whose_jobs_live_on(site, unfinished, undisturbed):
    started = site.start(unfinished)
    orphan = started.pause_job("mask")
    started.process.kill()
    started.wait()
    finished = finished_chunks(unfinished)
    again = site.start(unfinished)
    wait_for(lambda: runs_in(unfinished.folder) - again.earlier_runs)
    if isinstance(site, Cluster):
        again.wait_to_print("cancelling")
    with suppress(psutil.NoSuchProcess):
        orphan.resume()
    run = again.wait()
    assert run.status == 0, run.output
    assert run.jobs["tokenize"] <= finished_chunks(undisturbed) - finished < finished_chunks(undisturbed)
    assert ("cancelling" in run.output) == isinstance(site, Cluster)
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_local_job_out_of_memory(unfinished, undisturbed):
    started = Workstation().start(unfinished)
    job = started.pause_job("tokenize")
    job.rlimit(resource.RLIMIT_AS, (2**20, 2**20))
    job.resume()
    assert started.wait().status != 0
    unfinished.run()
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_full_disk(site, unfinished, undisturbed):
    require(os.geteuid() == 0, "mounting a small disk needs root")
    disk = unfinished.cache.path("mask")
    disk.mkdir()
    site.command("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk)
    try:
        full = site.start(unfinished, "--retries", "0").wait()
        assert full.status != 0
        assert "the disk is full" in full.output and "Traceback" not in full.output
        assert not (unfinished.output / "dataset_meta.json").exists()
        site.command("mount", "-o", "remount,size=64m", disk)
        site.run(unfinished, "--retries", "0")
    finally:
        site.command("umount", "--lazy", disk)
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_a_config_edited_and_a_second_run_started_in_mid_run(site, unfinished, undisturbed):
    # One job at a time, so that later ones start after the edit.
    started = site.start(unfinished, "--jobs", "2") if isinstance(site, Cluster) else site.start(unfinished)
    job = started.pause_job("tokenize")
    unfinished.configure(objective={"name": "causal"}, seed=9)
    second = site.start(unfinished).wait()
    job.resume()
    assert second.status != 0 and not second.jobs
    assert "another run is using this folder" in second.output and "Traceback" not in second.output
    assert started.wait().status == 0
    assert unfinished.meta["config"]["objective"]["name"] == "mlm"
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()


def test_an_input_edited_in_mid_run(site, unfinished, undisturbed):
    corpus = write_csv(unfinished.folder / "corpus.csv", documents(1000))
    started = site.start(unfinished.configure(sources=["corpus.csv"]), "--retries", "0")
    job = started.pause_job("split")
    shutil.copyfile(undisturbed.config["sources"][0], corpus)
    job.resume()
    first = started.wait()
    assert first.status != 0 and "corpus.csv changed" in first.output
    site.run(unfinished, "--retries", "0")
    assert unfinished.shard_bytes() == undisturbed.shard_bytes()
