"""Kill runs at random moments, and check that nothing is lost."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import measure, program, table
from benchmarks.projects import BERT, build, configure
from shardsmith.store.meta import read_meta

KILLS = 20
METHOD = """\
A run on multi.csv replaces an older data set, from an empty cache. At a random moment, `kill -9` hits Snakemake, its
jobs, or both. The output must then pass `shardsmith verify` as the old data set or the new one, and the same command
must finish with the shards of an undisturbed run.

"""


def run(corpus: Path, work: Path) -> str:
    config = {"sources": [str(corpus / "multi.csv")], "tokenizer": BERT, "objective": "mlm", "chunk_mb": 5}
    old, new = configure(work / "old", **config, seed=1), configure(work / "new", **config)
    build(old)
    duration = build(new).seconds
    expected = {name: read_meta(folder / "results")["shards"] for name, folder in (("old", old), ("new", new))}
    rng, seen = random.Random(0), []
    for number in range(KILLS):
        project = configure(work / "killed", **config)
        shutil.copytree(old / "results", project / "results")
        kill_after(project, rng.uniform(0.1, 1) * duration, victims=("snakemake", "jobs", "both")[number % 3])
        shards = read_meta(project / "results")["shards"]
        seen += [name for name in expected if shards == expected[name]]
        # An orphaned `meta` job may publish at any moment, so look again only at a folder that is at rest.
        wait_for_orphans(project)
        measure(program("shardsmith"), "verify", cwd=project)
        build(project)
        measure(program("shardsmith"), "verify", cwd=project)
        assert read_meta(project / "results")["shards"] == expected["new"] and len(seen) == number + 1
        shutil.rmtree(project)
    row = [KILLS, seen.count("old"), seen.count("new"), len(seen)]
    return METHOD + table(["Kills", "Old data set left", "New data set left", "Finished with the same bytes"], [row])


def kill_after(project: Path, seconds: float, victims: str) -> None:
    command = [program("snakemake"), "--cores", "2"]
    with subprocess.Popen(command, cwd=project, stderr=subprocess.DEVNULL, start_new_session=True) as snakemake:
        time.sleep(seconds)
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if victims == "both":
                os.killpg(snakemake.pid, signal.SIGKILL)
            elif victims == "snakemake":
                snakemake.kill()
            else:
                for job in psutil.Process(snakemake.pid).children(recursive=True):
                    job.kill()


def wait_for_orphans(project: Path) -> None:
    while any(process.info["cwd"] == str(project) for process in psutil.process_iter(["cwd"])):
        time.sleep(0.05)
