"""A whole run on conversations beside `datasets.map`, and what infilling adds to a run on code."""

import csv
import json
import random
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.contenders import Case
from benchmarks.harness import Measurement, table
from benchmarks.projects import GPT2, build, configure

SIZE = 200e6  # bytes, of each input
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = Path(__file__).parents[1] / "examples" / "data" / "chatml.jinja"
SENTINELS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
METHOD = """\
Each line is one run from an empty cache on two cores, start-up included. The conversations are the start of big.csv,
cut into one to four exchanges, with questions of 50 to 400 characters and answers of 200 to 1,600. They go through
SmolLM2's tokenizer and examples/data/chatml.jinja, whose generation tags `transformers` needs for a mask.
`datasets.map` is batched and uses two processes; it neither packs nor holds out. The code is the start of code.jsonl,
in gpt2 rows of 2,048.

"""


def run(corpus: Path, work: Path) -> str:
    talks = write_sample(work / "talks.jsonl", conversations(corpus / "big.csv"))
    case = Case(work, talks, SMOLLM, "causal")
    tokenizer = {"name": SMOLLM, "chat_template": str(TEMPLATE)}
    ours = cold_run(case.project, {"path": str(talks), "chat": "messages"}, tokenizer)
    theirs = case.baseline("with_chat_template.py", talks, case.saved_tokenizer)

    with (corpus / "code.jsonl").open() as lines:
        code = write_sample(work / "code.jsonl", lines)
    tokenizer = {"name": GPT2, "add_tokens": SENTINELS}
    plain, infilled = (cold_run(case.project, {"path": str(code)} | fim, tokenizer) for fim in ({}, {"fim": 0.5}))

    size = f"{SIZE / 1e6:.0f} MB"
    rows = [
        line(f"{size} of chat, shardsmith", ours, ours),
        line(f"{size} of chat, `datasets.map`", theirs, ours),
        line(f"{size} of code", plain, plain),
        line(f"{size} of code, `fim: 0.5`", infilled, plain),
    ]
    return METHOD + table(["Case", "Time", "Ratio", "CPU", "Ratio of CPU", "Memory"], rows)


def cold_run(project: Path, source: dict[str, Any], tokenizer: dict[str, Any]) -> Measurement:
    shutil.rmtree(project, ignore_errors=True)
    objective = {"name": "causal", "length": 2048}
    return build(configure(project, sources=[source], tokenizer=tokenizer, objective=objective))


def line(name: str, run: Measurement, base: Measurement) -> list[str]:
    return [
        name,
        f"{run.seconds:.1f} s",
        f"{run.seconds / base.seconds:.2f}",
        f"{run.cpu_seconds:.1f} s",
        f"{run.cpu_seconds / base.cpu_seconds:.2f}",
        f"{run.peak_mb:,.0f} MB",
    ]


def conversations(path: Path) -> Iterator[str]:
    csv.field_size_limit(2**30)
    rng, text, position = random.Random(0), "", 0
    with path.open(newline="") as file:
        documents = (row["text"] for row in csv.DictReader(file))
        while True:
            messages = []
            for role, least, most in [("user", 50, 400), ("assistant", 200, 1600)] * rng.randint(1, 4):
                length = rng.randint(least, most)
                while len(text) < position + length:
                    text, position = f"{text[position:]}\n\n{next(documents)}", 0
                messages.append({"role": role, "content": text[position : position + length]})
                position += length
            yield json.dumps({"messages": messages}) + "\n"


def write_sample(path: Path, lines: Iterable[str]) -> Path:
    with path.open("wb") as file:
        for text in lines:
            file.write(text.encode())
            if file.tell() >= SIZE:
                break
    return path
