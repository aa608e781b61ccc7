"""The fastest rival: Megatron-LM's own script for gigatoken.

Set MEGATRON_LM to a checkout of that project, and MEGATRON_PYTHON to a Python in which it runs.
"""

import csv
import json
import os
from pathlib import Path

from benchmarks.harness import Measurement, measure, medians, table
from benchmarks.projects import GPT2, build, fresh_project

METHOD = """\
big.csv as JSON Lines, to Megatron's `.bin` and `.idx` with GPT-2's tokenizer. Ours is a whole cold run of `tokens` with
the `megatron` export, which also partitions, shuffles, checks and syncs. Theirs is `tools/preprocess_data_fast.py` of
Megatron-LM (August 2026), which runs on gigatoken and is not installed for you: see `benchmarks/megatron.py`. Medians
of three.

"""


def run(corpus: Path, work: Path) -> str:
    script, lines = Path(os.environ["MEGATRON_LM"], "tools", "preprocess_data_fast.py"), work / "big.jsonl"
    csv.field_size_limit(2**30)
    with (corpus / "big.csv").open(newline="") as rows, lines.open("w") as file:
        file.writelines(json.dumps({"text": row["text"]}, ensure_ascii=False) + "\n" for row in csv.DictReader(rows))

    def ours() -> Measurement:
        config = {"sources": str(lines), "tokenizer": GPT2, "objective": "tokens", "export": "megatron"}
        return build(fresh_project(work / "project", **config))

    def theirs() -> Measurement:
        for earlier in work.glob("theirs*"):
            earlier.unlink()
        tokenizer = ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", GPT2, "--use-gigatoken"]
        return measure(
            os.environ["MEGATRON_PYTHON"],
            script,
            "--input",
            lines,
            "--output-prefix",
            work / "theirs",
            "--append-eod",
            *tokenizer,
        )

    runs = dict(zip(("shardsmith", "Megatron's script"), medians(ours, theirs), strict=True))
    rows = [[name, f"{run.seconds:.1f} s", f"{run.peak_mb:,.0f} MB"] for name, run in runs.items()]
    return METHOD + table(["Tool", "Time", "Memory"], rows)
