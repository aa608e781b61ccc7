"""A project folder in which tests run the real Snakemake."""

import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import yaml

from shardsmith.commands.init import init
from shardsmith.store.cache import Cache
from shardsmith.store.runs import RUNS, Progress

ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Run:
    status: int
    output: str
    jobs: Counter  # the tasks that its jobs committed, by stage


def runs_in(folder):
    return set((folder / RUNS).glob("*"))


def tasks_done(folder, earlier_runs):
    """What the jobs of the one run that is not among `earlier_runs` reported."""
    files = [file for run in runs_in(folder) - earlier_runs for file in run.glob("progress/*")]
    news = [item for file in files for item in msgspec.json.Decoder(Progress).decode_lines(file.read_bytes())]
    return Counter(stage for stage, _ in {(item.stage, item.place) for item in news if item.is_done})


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.config = {}
        init(folder)

    def configure(self, **sections):
        """Replace these top-level keys of the config, and keep those set before."""
        self.config.update(sections)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config), encoding="utf-8")
        return self

    def command(self, *words):
        earlier = runs_in(self.folder)
        done = subprocess.run(
            words, cwd=self.folder, env=ENVIRONMENT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return Run(done.returncode, done.stdout, tasks_done(self.folder, earlier))

    def run(self, *flags, cores=2):
        run = self.command("snakemake", *flags, "--cores", str(cores))
        assert run.status == 0, run.output
        return run

    def fail(self, *flags):
        """Run, expecting a user's error: a failure with no traceback."""
        run = self.command("snakemake", *flags, "--cores", "2")
        assert run.status != 0, run.output
        assert "Traceback" not in run.output, run.output
        return run

    @property
    def output(self):
        return self.folder / self.config.get("output", "results")

    @property
    def meta(self):
        return json.loads((self.output / "dataset_meta.json").read_text())

    @property
    def cache(self):
        return Cache(self.folder / self.config.get("cache", ".shardsmith"))

    @property
    def last_run(self):
        return json.loads(self.cache.last_run.read_text())

    def shard_bytes(self):
        return [(path, (self.output / path).read_bytes()) for path in self.meta["shards"]]

    def rows(self, partition):
        tables = (pa.ipc.open_stream(self.output / path).read_all() for path in self.meta[partition])
        return [row for table in tables for row in table.to_pylist()]
