"""Run the workflow as a user would, in a folder of its own."""

import os
import shutil
from pathlib import Path
from typing import Any

import yaml

from benchmarks.harness import Measurement, measure, program

GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
T5 = "google-t5/t5-small"


def configure(folder: Path, **config: Any) -> Path:
    """Make the project if it is new, and write its config."""
    if not folder.exists():
        measure(program("shardsmith"), "init", folder)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def fresh_project(folder: Path, **config: Any) -> Path:
    """The same, with no cache and no output."""
    shutil.rmtree(folder, ignore_errors=True)
    return configure(folder, **config)


def build(folder: Path, *flags: str, cores: int = 2) -> Measurement:
    os.sync()  # or the run, which syncs, would wait for what an earlier contender wrote
    return measure(program("snakemake"), *flags, "--cores", str(cores), cwd=folder)
