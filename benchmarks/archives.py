"""Many small files in a folder, and the same files in archives."""

import shutil
import tarfile
from pathlib import Path

from benchmarks.harness import Measurement, table
from benchmarks.projects import GPT2, build, configure

FILES = 100_000
FILE_CHARACTERS = 700
METHOD = f"""\
{FILES:,} text files of {FILE_CHARACTERS} characters, with `document: file` and GPT-2's `tokens`. Whole cold runs on 2
cores, one of each, with the files in the page cache.

"""


def run(corpus: Path, work: Path) -> str:
    text = (corpus / "prose.csv").read_text(encoding="utf-8")
    folder = work / "files"
    for number in range(FILES):
        path = folder / f"{number // 1000:03}" / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text[number * FILE_CHARACTERS : (number + 1) * FILE_CHARACTERS], encoding="utf-8")
    with tarfile.open(work / "files.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(folder, "files")
    shutil.make_archive(str(folder), "zip", folder)
    sources = {"Folder": folder, "Tar": work / "files.tar", "Zip": work / "files.zip"}
    runs = [_cold_run(source, work / "project") for source in sources.values()]
    rows = [
        [name, f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.seconds / runs[0].seconds:.2f}"]
        for name, run in zip(sources, runs, strict=True)
    ]
    return METHOD + table(["Source", "Seconds", "CPU, s", "Times the folder's"], rows)


def _cold_run(source: Path, project: Path) -> Measurement:
    configure(project, sources=[{"path": str(source), "document": "file"}], tokenizer=GPT2, objective="tokens")
    measurement = build(project)
    shutil.rmtree(project)
    return measurement
