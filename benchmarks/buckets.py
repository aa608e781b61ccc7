"""The same text from local files to a local folder, and from a bucket to a bucket. It needs SeaweedFS's `weed`."""

import csv
import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Measurement, table
from benchmarks.projects import GPT2, build, configure
from tests.support.seaweed import Seaweed

MANY = 1200
METHOD = """\
Whole cold runs to GPT-2's `tokens` on 2 cores, one of each. The bucket is SeaweedFS on loopback, which shares those
cores; its own CPU time is not counted. A real network adds its own limits.

"""


def run(corpus: Path, work: Path) -> str:
    server = Seaweed(work / "server")
    (work / "one").mkdir()
    (work / "one" / "big.csv").symlink_to(corpus / "big.csv")
    _write_many(corpus / "prose.csv", work / "many")
    with patch.dict(os.environ, server.environment):
        server.start()
        try:
            cases = {"big.csv": work / "one", f"prose.csv as {MANY:,} files": work / "many"}
            rows = [row for name, folder in cases.items() for row in _compare(name, folder, server, work / "project")]
        finally:
            server.stop()
    return METHOD + table(["Text", "Source", "Output", "Seconds", "CPU, s", "Peak MB", "Times the local run's"], rows)


def _write_many(original: Path, folder: Path) -> None:
    csv.field_size_limit(2**30)
    with original.open(newline="", encoding="utf-8") as file:
        lines = [json.dumps({"text": row["text"]}) + "\n" for row in csv.DictReader(file)]
    folder.mkdir()
    for number in range(MANY):
        (folder / f"{number:04}.jsonl").write_text("".join(lines[number::MANY]))


def _compare(name: str, folder: Path, server: Seaweed, project: Path) -> list[list[str]]:
    url = f"s3://bucket/{folder.name}"
    for path in folder.iterdir():
        server.write(f"{url}/{path.name}", path.read_bytes())
    ways = {
        ("Local", "Local"): (str(folder), "results"),
        ("Bucket", "Local"): (url, "results"),
        ("Bucket", "Bucket"): (url, f"{url}-out"),
    }
    runs = [_cold_run(source, output, project) for source, output in ways.values()]
    return [
        [
            name,
            *way,
            f"{run.seconds:.1f}",
            f"{run.cpu_seconds:.1f}",
            f"{run.peak_mb:.0f}",
            f"{run.seconds / runs[0].seconds:.2f}",
        ]
        for way, run in zip(ways, runs, strict=True)
    ]


def _cold_run(source: str, output: str, project: Path) -> Measurement:
    measurement = build(configure(project, sources=[source], output=output, tokenizer=GPT2, objective="tokens"))
    shutil.rmtree(project)
    return measurement
