"""A project folder in which tests run the real Snakemake."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import yaml

from shardsmith.commands.init import init

ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Run:
    status: int
    output: str

    @property
    def jobs(self):
        """How many jobs of each rule Snakemake announced."""
        jobs = Counter(re.findall(r"^\s*(?:local)?(?:rule|checkpoint) (\w+):$", self.output, re.MULTILINE))
        del jobs["all"]
        return jobs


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
        done = subprocess.run(
            words, cwd=self.folder, env=ENVIRONMENT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return Run(done.returncode, done.stdout)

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

    def shard_bytes(self):
        return [(path, (self.output / path).read_bytes()) for path in self.meta["shards"]]

    def rows(self, partition):
        tables = (pa.ipc.open_stream(self.output / path).read_all() for path in self.meta[partition])
        return [row for table in tables for row in table.to_pylist()]
