"""Run a project on this machine or on the test cluster, and watch it while it runs."""

import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from support.project import ENVIRONMENT, Run, runs_in, tasks_done

PATIENCE = 300  # seconds


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "the awaited moment never came"
        time.sleep(0.005)
    return found


class Workstation:
    flags = ("--cores", "2")
    prefix = ()
    environment = ENVIRONMENT

    def command(self, *words):
        return subprocess.run(
            [*self.prefix, *words], env=self.environment, text=True, capture_output=True, check=True
        ).stdout

    def start(self, project, *flags):
        return Started(project, [*self.prefix, "snakemake", *self.flags, *flags], self.environment)

    def run(self, project, *flags):
        run = self.start(project, *flags).wait()
        assert run.status == 0, run.output
        return run


class Cluster(Workstation):
    """Two real SLURM nodes, in a namespace that has no network."""

    flags = ("--profile", "profiles/slurm")
    script = Path(__file__).with_name("cluster.sh")
    prefix = (script, "run")

    def __init__(self, folder):
        self.environment = {**ENVIRONMENT, "SLURM_TEST_DIR": str(folder)}

    def __enter__(self):
        subprocess.run([self.script, "up"], env=self.environment, check=True)
        return self

    def __exit__(self, *_):
        subprocess.run([self.script, "down"], env=self.environment, check=True)

    def submissions(self, project):
        """Every job submitted from the project's folder, oldest first."""
        fields = ("id", "state", "node", "memory", "rules", "folder")
        lines = self.command(
            "squeue", "--noheader", "--states=all", "--sort=i", "--format=%i|%T|%N|%m|%k|%Z"
        ).splitlines()
        jobs = (dict(zip(fields, line.split("|"), strict=True)) for line in lines)
        ours = (job for job in jobs if job["folder"] == str(project.folder))
        return [job | {"rules": job["rules"].partition("_wildcards")[0]} for job in ours]


class Started:
    """A run of Snakemake in the background."""

    def __init__(self, project, words, environment):
        self.folder, self.earlier_runs = project.folder, runs_in(project.folder)
        self.log = project.folder.parent / f"run-{os.urandom(4).hex()}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                words, cwd=self.folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def wait(self):
        return Run(self.process.wait(PATIENCE), self.log.read_text(), tasks_done(self.folder, self.earlier_runs))

    def wait_to_print(self, pattern):
        return wait_for(lambda: re.search(pattern, self.log.read_text()))

    def pause_job(self, stage):
        """Wait for a job of this stage to start, on any node, and stop it in its tracks."""

        def find():
            assert self.process.poll() is None, self.log.read_text()
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.name().startswith("python"):
                        words = process.cmdline()
                        if (
                            words[2:3] == ["shardsmith.pipeline.job"]
                            and words[4] == stage
                            and process.cwd() == str(self.folder)
                        ):
                            process.suspend()
                            return process
            return None

        return wait_for(find)
