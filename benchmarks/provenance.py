"""What provenance adds to the time and the disk of a run, and how long `trace` and `diff` take."""

import csv
import itertools
import json
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from benchmarks.corpus import write_csv
from benchmarks.harness import measure, medians, program, table
from benchmarks.projects import BERT, GPT2, build, configure
from shardsmith.config.reading import read_config
from shardsmith.pipeline.build import Build
from shardsmith.store.cache import mark_as_ours

SHORT_ROWS = 10_000_000
# Every function through which a run does something for provenance. None of them calls another.
TIMED = (
    "shardsmith.split.checksums._HashingReader.readinto",
    "shardsmith.store.origins.OriginsWriter.add",
    "shardsmith.store.origins.OriginsWriter.finish",
    "shardsmith.pipeline.stages.mask.Mask._write_contents",
    "shardsmith.pipeline.description.index_provenance",
    "shardsmith.pipeline.description.describe_inputs",
    "shardsmith.pipeline.provenance.rebuilding_config",
)
METHOD = """\
Provenance cannot be turned off, so its time is the CPU time inside its own functions, less one plain read of the input,
in a second run within one process. It is set against the CPU time of the cold Snakemake run. Its disk is set against
the rest of the output folder. The short rows are those of domains.csv, numbered to make ten million. The commands'
times are wall times with start-up, as medians of three; `diff` compares with a run in which `partition.seed` differs.
"""


def run(corpus: Path, work: Path) -> str:
    big = {"path": str(corpus / "big.csv"), "id": "id"}
    short = {"path": str(short_rows(corpus / "domains.csv", work / "short.csv")), "column": "domain"}
    columns = {
        "big.csv, with `id`": case(work / "big", big, tokenizer=GPT2, objective="causal"),
        "Ten million short rows": case(work / "short", short, tokenizer=BERT, objective="tokens"),
    }
    rows = [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    return f"{METHOD}\n{table(['', *columns], rows)}"


def short_rows(domains: Path, target: Path) -> Path:
    with domains.open(newline="") as file:
        names = [name for (name,) in csv.reader(file)][1:]
    rows = ([f"{number}.{name}"] for number in itertools.count() for name in names)
    write_csv(target, ["domain"], itertools.islice(rows, SHORT_ROWS))
    return target


def case(project: Path, source: dict[str, str], **config: Any) -> dict[str, str]:
    cold = build(configure(project, sources=[source], **config))
    output = project / "results"
    meta = json.loads((output / "dataset_meta.json").read_text())
    own, rest = bytes_under(output / "provenance"), bytes_under(output) - bytes_under(output / "provenance")

    shutil.rmtree(project / ".shardsmith")
    with chdir(configure(project, sources=[source], partition={"seed": 1}, output="other", **config)):
        seconds = seconds_in_provenance() - seconds_to_read(Path(source["path"]))

    command = partial(measure, program("shardsmith"))
    by_row = partial(command, "trace", output, "--row", str(meta["train_size"] // 2), "--json")
    origin = json.loads(by_row().output)[0]
    by_record = partial(command, "trace", output, "--record", f"{origin['file']}:{origin['line']}")
    # `diff` ends with status 1 when it finds a difference.
    differ = partial(measure, "sh", "-c", '"$@"; test $? = 1', "sh", program("shardsmith"), "diff")
    timed = medians(by_row, by_record, partial(differ, output, project / "other"))
    shutil.rmtree(project)
    names = "`trace --row`", "`trace --record`", "`diff`"
    return {
        "Case": f"{config['tokenizer'].rpartition('/')[2]}, `{config['objective']}`",
        "CPU time": f"{seconds:.2f} of {cold.cpu_seconds:.1f} s: {seconds / (cold.cpu_seconds - seconds):.1%} more",
        "Disk": f"{own / 1e6:.1f} MB: {own / rest:.1%} more",
        "Bytes for each record": f"{own / meta['total']['read']:.1f}",
        **{name: f"{one.seconds:.2f} s, {one.peak_mb:.0f} MB" for name, one in zip(names, timed, strict=True)},
    }


def bytes_under(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def seconds_in_provenance() -> float:
    """Run every stage of the working folder's config."""
    spent: list[float] = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = function(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return call

    planned = Build.freeze(read_config())
    mark_as_ours(planned.cache.store)
    with ExitStack() as patches:
        for name in TIMED:
            patches.enter_context(patch(name, timed(resolve_name(name))))
        for name in planned.stages:
            stage = Build(planned.plan).stages[name]
            for task in stage.tasks():
                stage.run(task, 1)
    return sum(spent)


def seconds_to_read(path: Path) -> float:
    start, buffer = time.thread_time(), bytearray(2**20)
    with path.open("rb") as file:
        while file.readinto(buffer):
            pass
    return time.thread_time() - start
