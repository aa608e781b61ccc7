"""Run the workflow as a user would, in a folder of its own."""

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


def build(folder: Path, *flags: str, cores: int = 2) -> Measurement:
    return measure(program("snakemake"), *flags, "--cores", str(cores), cwd=folder)
