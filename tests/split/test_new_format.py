"""A new format is one file and one line, and gets compression, archives and bad rows with them."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import shardsmith

READER = """
from shardsmith.split.readers.json_cells import JsonCells

def read(file):
    pairs = (line.decode().strip().split("=") for line in file.stream)
    yield JsonCells(file).carefully((line, dict([pair])) for line, pair in enumerate(pairs, 1))
"""
LINE = '    "pairs": Format("pairs", (".pairs",)),\n'
SPLIT = """
from pathlib import Path
from support.splitting import split
for settings in {}, {"format": "pairs"}:
    result = split("a.pairs.gz", Path("cache"), bad_rows="skip", **settings)
    print(result.texts, [row["line"] for row in result.bad_rows])
"""


def test_a_new_format(tmp_path):
    package = shutil.copytree(Path(shardsmith.__file__).parent, tmp_path / "shardsmith")
    (package / "split/readers/pairs.py").write_text(READER)
    table = package / "config/formats.py"
    table.write_text(table.read_text().replace("FORMATS = {\n", "FORMATS = {\n" + LINE))
    (tmp_path / "support").symlink_to(Path(__file__).parents[1] / "support")
    (tmp_path / "a.pairs.gz").write_bytes(gzip.compress(b"text=one\nother=x\ntext=two\n"))
    output = subprocess.check_output([sys.executable, "-c", SPLIT], cwd=tmp_path, text=True)
    assert output.splitlines() == ["['one', 'two'] [2]"] * 2
