"""Curation beside datatrove and daft, by CPU time: each step on samples, and a whole run on big.csv."""

import csv
import json
import random
import sys
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.contenders import BASELINES
from benchmarks.corpus import write_csv
from benchmarks.harness import measure, table
from benchmarks.projects import GPT2, build, configure
from shardsmith.config.curation import Filter
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import batches, from_strings, to_strings
from shardsmith.curate import contamination, matching, minhash
from shardsmith.curate.characters import normalised
from shardsmith.curate.filtering import apply_filters
from shardsmith.curate.sieve import Sieve
from shardsmith.curate.stage import BATCH_BYTES
from shardsmith.curate.words import split_words

RIVALS = ("datatrove==0.10.1", "daft==0.7.26", "spacy", "tokenizers<1", "nltk", "orjson", "regex", "xxhash<4")
FILTERS = ["gopher_repetition", "gopher_quality", "c4", "fineweb"]
KINDS = {"prose": "prose.csv", "code": "code.jsonl", "other languages": "multi.csv"}
SAMPLE_BYTES = 800_000
SIGNED_BYTES = 10_000_000
ITEMS = 3000
SIZE_CLASSES = (3_000, 30_000, 300_000)  # where each next one starts, in characters
LONGEST_SAMPLED = 1_000_000
LEAST_SAMPLED = 4
# datatrove splits no words of a text that fails one of these, which makes it a hundred times as quick.
BEFORE_WORDS = ("max_paragraphs", "max_paragraph_characters", "max_lines", "max_line_characters")
METHOD = """\
MB of text for each second of CPU, both on the same sample, with imports and warm-up left out. The filters run in
FineWeb's order, and a dropped document goes no further. Our signatures include normalising the words and sorting the
band keys; daft makes 128 hashes of 5 words split at spaces. The benchmark is 3,000 reviews and manual pages.

{steps}
The whole run is `snakemake` on big.csv from an empty cache, start-up included: the four filters, near-dedup,
decontamination, and GPT-2's `tokens`. datatrove's pipeline of the same steps would take about half an hour, so it is
estimated. It runs on a sample of the documents that repeated lines rule out at once, and on one from each of four
classes of size among the rest. Each sample's time, less start-up, is scaled to the bytes of its class.

{whole}"""


def run(corpus: Path, work: Path) -> str:
    python, rng = rivals_python(corpus), random.Random(0)
    texts = {kind: shuffled(read_texts(corpus / file), rng) for kind, file in KINDS.items()}
    items = [texts["prose"].pop() for _ in range(ITEMS)]
    (work / "items.jsonl").write_text("".join(json.dumps({"text": item}) + "\n" for item in items))
    warm_up = save(work / "warm-up.csv", [next(text for text in reversed(texts["prose"]) if passes(text))])

    config = {"filters": FILTERS, "dedup": "near", "decontaminate": str(work / "items.jsonl")}
    config |= {"tokenizer": GPT2, "objective": "tokens"}
    build(configure(work / "warm", sources=str(save(work / "warm.csv", texts["prose"][:3000])), **config))
    tokenizer = work / "warm/results/tokenizer/tokenizer.json"

    def datatrove(mode: str, files: list[Path]) -> list[float]:
        script = BASELINES / "with_datatrove_curation.py"
        return last_line(python, script, mode, work / "items.jsonl", tokenizer, work, warm_up, *files)

    small = [first_bytes(own, SAMPLE_BYTES) for own in texts.values()]
    large = [first_bytes(own, SIGNED_BYTES) for own in texts.values()]
    small_files = [save(work / f"small-{number}.csv", sample) for number, sample in enumerate(small)]
    large_files = [save(work / f"large-{number}.csv", sample) for number, sample in enumerate(large)]
    index, _ = contamination.build_index([from_strings(items)], np.zeros(ITEMS), 5, 13)
    steps = [
        *compare("Four filters", "datatrove", sift, small, datatrove("filters", small_files)),
        *compare("Signatures", "daft", sign, large, last_line(python, BASELINES / "with_daft.py", *large_files)),
        *compare(
            "Decontamination",
            "datatrove",
            lambda batch: contamination.find_hits(split_words(batch, normalised(), only_hashes=True), index),
            small,
            datatrove("decontamination", small_files),
        ),
    ]

    ours = build(configure(work / "whole", sources=str(corpus / "big.csv"), **config))
    samples, scales = size_classes(corpus / "big.csv", rng)
    files = [save(work / f"class-{number}.csv", sample) for number, sample in enumerate(samples)]
    theirs = float(np.dot(datatrove("pipeline", files), scales))
    whole = [f"{ours.cpu_seconds:.1f} s", f"{theirs:,.0f} s", f"**{theirs / ours.cpu_seconds:.0f}×**"]
    return METHOD.format(
        steps=table(["Step", "Text", "shardsmith", "Rival", "Speed-up"], steps),
        whole=table(
            ["shardsmith, CPU", "datatrove, CPU", "Speed-up", "Our wall time", "Memory"],
            [[*whole, f"{ours.seconds:.1f} s", f"{ours.peak_mb:.0f} MB"]],
        ),
    )


def sift(batch: Ragged) -> Sieve:
    sieve = Sieve(batch)
    apply_filters(sieve, [Filter.model_validate(name) for name in FILTERS], {}, str)
    return sieve


def passes(text: str) -> bool:
    """Whether it is short, and would go through every step."""
    return len(text) < 1000 and bool(sift(from_strings([text])).kept[0])


def sign(batch: Ragged) -> None:
    rows = np.arange(len(batch))
    signatures = minhash.signatures(batch, split_words(batch, normalised(), only_hashes=True), rows)
    matching.sorted_entries(signatures, rows, 8)


def compare(
    step: str, rival: str, ours: Callable[[Ragged], object], samples: list[list[str]], seconds: list[float]
) -> Iterator[list[str]]:
    for kind, sample, theirs in zip(KINDS, map(from_strings, samples), seconds, strict=True):
        own, mb = min(cpu_seconds(ours, sample) for _ in range(4)), len(sample.values) / 1e6
        yield [step, kind, f"{mb / own:.0f}", f"{rival} {mb / theirs:.2f}", f"**{theirs / own:.1f}×**"]


def cpu_seconds(work: Callable[[Ragged], object], texts: Ragged) -> float:
    start = time.process_time()
    for batch in batches(texts, BATCH_BYTES):
        work(batch)
    return time.process_time() - start


def size_classes(file: Path, rng: random.Random) -> tuple[list[list[str]], list[float]]:
    """A sample of each class, and how many times its bytes the whole class has."""
    classes: list[list[str]] = [[] for _ in range(len(SIZE_CLASSES) + 2)]
    for batch in batches(from_strings(list(read_texts(file))), BATCH_BYTES):
        sieve = Sieve(batch)
        apply_filters(sieve, [Filter.model_validate("gopher_repetition")], {}, str)
        quick = {row for rule in BEFORE_WORDS for row in sieve.dropped.get(f"gopher_repetition.{rule}", ())}
        quick.update(sieve.dropped.get("too_long", ()))  # perhaps not, but the doubt goes to datatrove
        for row, text in enumerate(to_strings(batch)):
            classes[-1 if row in quick else bisect(SIZE_CLASSES, len(text))].append(text)
    samples = [first_bytes(shuffled(iter(own), rng), SAMPLE_BYTES, LONGEST_SAMPLED) for own in classes]
    return samples, [size_of(own) / size_of(sample) for own, sample in zip(classes, samples, strict=True)]


def rivals_python(corpus: Path) -> Path:
    """Their environment is kept beside the corpora, for the next run."""
    python = corpus / "curation-rivals" / "bin" / "python"
    if not python.exists():
        measure(sys.executable, "-m", "venv", python.parents[1])
    measure(python, "-m", "pip", "install", *RIVALS)
    return python


def last_line(*command: str | Path) -> list[float]:
    return json.loads(measure(*command).output.strip().splitlines()[-1])


def read_texts(file: Path) -> Iterator[str]:
    csv.field_size_limit(2**30)
    with file.open(newline="") as lines:
        records = csv.DictReader(lines) if file.suffix == ".csv" else map(json.loads, lines)
        yield from (record["text"] for record in records if record["text"].strip())


def shuffled(texts: Iterator[str], rng: random.Random) -> list[str]:
    return sorted(texts, key=lambda _: rng.random())


def first_bytes(texts: list[str], size: int, longest: int = 100_000) -> list[str]:
    """Without the few very long texts, of which one would be the whole sample."""
    fitting = [text for text in texts if len(text) <= longest]
    return fitting[: max(np.searchsorted(np.cumsum([len(text) for text in fitting]), size) + 1, LEAST_SAMPLED)]


def size_of(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def save(path: Path, texts: list[str]) -> Path:
    write_csv(path, ["id", "text"], enumerate(texts))
    return path
