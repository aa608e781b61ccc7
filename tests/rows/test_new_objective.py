"""An objective is one file and one line: add one to a copy of the package, and use it everywhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.corpus import REPOSITORY, paragraphs, write_csv

import shardsmith

LAST_TOKENS = """
from dataclasses import dataclass

import numpy as np

from shardsmith.core.ragged import ranges
from shardsmith.rows.builder import RowBuilder
from shardsmith.rows.settings import RowSettings, key, length_key


@dataclass(frozen=True, kw_only=True)
class Settings(RowSettings):
    length: int = length_key(16)
    last: int = key(1, "How many tokens at the end of a row are trained.", ge=1)


class Builder(RowBuilder):
    legend = {"trained": "the row's ending"}

    def __init__(self, objective, vocabulary):
        super().__init__(objective, vocabulary)
        self.room = self.length

    def build(self, ids, plan, rng):
        counts, trained = np.minimum(ids.lengths, self.objective.last), np.zeros(len(ids.values), bool)
        trained[ranges(ids.offsets[1:] - counts, counts)] = True
        return self.with_labels({"input_ids": ids}, trained)
"""
USE = """
import sys

import shardsmith
from shardsmith.commands.inspect import inspect
from shardsmith.commands.verify import verify
from support.building import build_here

output = build_here(sources=["a.csv"], tokenizer=sys.argv[1], objective={"name": "ending", "last": 3}).output
verify(output)
inspect(output, partition="train", rows=1, seed=0, color="never")
data = shardsmith.load(output)
labels = data.collator(tensors="numpy")([data[row] for row in range(len(data))])["labels"]
print(labels.shape[1], "wide, with at most", (labels != -100).sum(axis=1).max(), "labels")
"""


def test_one_file_and_one_line(tmp_path, local_bert):
    package = shutil.copytree(Path(shardsmith.__file__).parent, tmp_path / "src" / "shardsmith")
    (package / "rows" / "objectives" / "ending.py").write_text(LAST_TOKENS)
    table = package / "config" / "objective.py"
    table.write_text(table.read_text().replace("OBJECTIVES = (", 'OBJECTIVES = ("ending", '))
    write_csv(tmp_path / "a.csv", paragraphs()[:100])

    paths = {"PYTHONPATH": os.pathsep.join([str(package.parent), str(REPOSITORY / "tests")])}
    command = [sys.executable, "-c", USE, local_bert]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "`ending` rows of up to 16 ids" in run.stdout
    assert "⟦the row's ending⟧" in run.stdout
    assert "16 wide, with at most 3 labels" in run.stdout
    assert "⟦" in run.stdout.partition("│")[2]
