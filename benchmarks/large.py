"""One run of over 10 GB, with curation and a mixture, on which the sizing of a cluster rests."""

import json
from pathlib import Path

from benchmarks.contenders import Case
from benchmarks.curation import FILTERS, ITEMS, read_texts
from benchmarks.growth import distinct_copies
from benchmarks.harness import measure, program, table
from benchmarks.projects import GPT2, build, configure
from shardsmith.pipeline.stages import STAGES
from shardsmith.store.meta import read_meta

METHOD = """\
One run on {size:.1f} GB in two CSV files: twelve copies of big.csv, made distinct as above. The larger goes through the
four filters. Both go through near-dedup and decontamination, and are mixed 1 to 3 as gpt2 `causal` rows. The disk cache
cannot hold it all. It took {minutes:.1f} minutes on 2 cores, stored {tokens:.2f} billion ids, and left {disk:.0f} GB of
cache and output, which `verify` found sound.

"""


def run(corpus: Path, work: Path) -> str:
    filtered = distinct_copies(corpus / "big.csv", work / "filtered.csv", range(8))
    plain = distinct_copies(corpus / "big.csv", work / "plain.csv", range(8, 12))
    items = (
        json.dumps({"text": text}) + "\n"
        for text, _ in zip(read_texts(corpus / "prose.csv"), range(ITEMS), strict=False)
    )
    (work / "items.jsonl").write_text("".join(items))
    case = Case(work, filtered, GPT2, "causal")
    configure(
        case.project,
        sources=[{"path": str(filtered), "filters": FILTERS, "weight": 1}, {"path": str(plain), "weight": 3}],
        tokenizer=GPT2,
        objective="causal",
        dedup="near",
        decontaminate=str(work / "items.jsonl"),
        mix=True,
    )
    whole = build(case.project)
    measure(program("shardsmith"), "verify", cwd=case.project)
    size = (filtered.stat().st_size + plain.stat().st_size) / 1e9
    rows = []
    for stage in STAGES:
        if jobs := case.jobs(stage):
            seconds = sum(job.cpu_seconds for job in jobs)
            rows.append(
                [
                    f"`{stage}`",
                    f"{seconds:.1f} s",
                    f"{seconds / size:.2f} s",
                    f"{max(job.peak_mb for job in jobs):.0f} MB",
                ]
            )
    tokens = sum(shard["tokens"] for shard in read_meta(case.project / "results")["shards"].values()) / 1e9
    disk = case.disk_ratio() * filtered.stat().st_size / 1e9
    method = METHOD.format(size=size, minutes=whole.seconds / 60, tokens=tokens, disk=disk)
    return method + table(["Stage", "CPU time", "For each GB", "Largest job"], rows)
