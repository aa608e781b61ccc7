"""Near-dedup of up to 20 million short documents: how time and memory grow. And which planted copies it finds."""

import json
import random
import re
import shutil
import textwrap
from pathlib import Path

import numpy as np

from benchmarks.curation import read_texts, shuffled
from benchmarks.harness import table
from benchmarks.projects import BERT, build, configure

STAGES = ("curate", "match", "partition")
# Documents, and how many of them are distinct.
CASES = [(2_000_000, 1_800_000), (20_000_000, 18_000_000), (1_000_000, 1)]
WORDS = 12
METHOD = """\
`dedup: near` on lines of 12 words drawn from real prose, from an empty cache up to the end of `partition`, which also
lists the matches. Stages give their jobs' CPU seconds in all, and the largest job's peak memory.

"""
PLANTED = 3000
WORD = re.compile("[\u3400-\u9fff]|[^\\W_\u3400-\u9fff]+")
PLANTED_METHOD = """
Each real document gets a copy with some words changed and perhaps a footer, which is then re-wrapped, put in upper case
or given curly quotes. Similarity is the exact Jaccard index of the pair's runs of five words.

"""


def run(corpus: Path, work: Path) -> str:
    with (corpus / "sentences.txt").open() as file:
        words = np.array(sorted({word for word in file.read(10**6).lower().split() if word.isalpha()}), object)
    rows = []
    for documents, distinct in [(10_000, 9000), *CASES]:  # the first compiles the kernels
        project = configure(work / "project", sources="lines.txt", tokenizer=BERT, objective="tokens", dedup="near")
        write_lines(project / "lines.txt", words, documents, distinct)
        whole = build(project, "--until", "partition")
        [listing] = project.glob(".shardsmith/*/partition/*/matches.jsonl")
        with listing.open("rb") as file:
            counts = [documents, documents - distinct, sum(1 for _ in file)]
        stages = [usage(project, stage) for stage in STAGES]
        rows.append(
            [*(f"{count:,}" for count in counts), f"{whole.seconds:.1f} s", f"{whole.cpu_seconds:.1f} s", *stages]
        )
        shutil.rmtree(project)
    header = ["Documents", "Copies", "Dropped", "Wall time", "CPU", *(f"`{stage}`" for stage in STAGES)]
    return METHOD + table(header, rows[1:]) + planted(corpus, work)


def write_lines(path: Path, words: np.ndarray, documents: int, distinct: int) -> None:
    """The copies come last, in upper case."""
    choices = np.random.default_rng(0).integers(len(words), size=(distinct, WORDS), dtype=np.uint16)
    with path.open("w") as file:
        for numbers in np.array_split(np.arange(documents), documents // 100_000 + 1):
            lines = map(" ".join, words[choices[numbers % distinct]].tolist())
            cased = (
                line if number < distinct else line.upper()
                for number, line in zip(numbers.tolist(), lines, strict=True)
            )
            file.write("\n".join(cased) + "\n")


def usage(project: Path, stage: str) -> str:
    """From the last line of each job's log."""
    lines = [log.read_text().splitlines()[-1].split() for log in project.glob(f".shardsmith/logs/*/{stage}-*.log")]
    return f"{sum(float(line[3]) for line in lines):.1f} s, {max(int(line[7]) for line in lines)} MB"


def planted(corpus: Path, work: Path) -> str:
    rng, rows = random.Random(0), []
    chinese = (text for text in read_texts(corpus / "multi.csv") if is_chinese(text))
    for kind, texts in (("English", read_texts(corpus / "prose.csv")), ("Chinese", chinese)):
        originals = shuffled((text for text in texts if 300 < len(text) < 5000), rng)[:PLANTED]
        copies = [disguised(text, rng) for text in originals]
        project = configure(work / kind, sources="texts.jsonl", tokenizer=BERT, objective="tokens", dedup="near")
        (project / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in originals + copies))
        build(project, "--until", "partition")
        [listing] = project.glob(".shardsmith/*/partition/*/matches.jsonl")
        lines = [json.loads(line)["line"] for line in listing.read_text().splitlines()]
        dropped = np.isin(np.arange(len(copies)) + len(originals) + 1, lines)
        similarity = np.array(list(map(jaccard, originals, copies)))
        bands = (similarity >= 0.9, (similarity >= 0.75) & (similarity < 0.85), similarity <= 0.65)
        rows.append([kind, *(f"{dropped[band].sum():,} of {band.sum():,}" for band in bands)])
    return PLANTED_METHOD + table(["Text", "Dropped at 0.9 or more", "At 0.75 to 0.85", "At 0.65 or less"], rows)


def is_chinese(text: str) -> bool:
    return len(re.findall("[\u4e00-\u9fff]", text)) > len(text) / 3 and not re.search("[\u3040-\u30ff]", text)


def disguised(text: str, rng: random.Random) -> str:
    rate = rng.choice([0.002, 0.006, 0.02, 0.05])
    edited = WORD.sub(lambda word: f" x{rng.randrange(10**6)} " if rng.random() < rate else word[0], text)
    edited += rng.choice(["", "\nShare this page with your friends."])
    wrapped = textwrap.fill(edited, 60, break_long_words=False)
    return rng.choice([wrapped, edited.upper(), edited.replace("'", "’").replace('"', "”")])


def jaccard(text: str, other: str) -> float:
    sides = (WORD.findall(side.lower()) for side in (text, other))
    own, theirs = ({tuple(words[at : at + 5]) for at in range(len(words) - 4)} for words in sides)
    return len(own & theirs) / max(len(own | theirs), 1)
