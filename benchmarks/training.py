"""Tokenizer training beside a plain `train_from_iterator`, and its memory as the corpus outgrows the cap."""

import json
import os
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer, pre_tokenizers, trainers

from benchmarks.harness import Measurement, measure, table
from shardsmith.config.model import Config
from shardsmith.config.training import Training
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages import Partition, PrepareTokenizer, Split
from shardsmith.tokenizer.training import learn
from shardsmith.tokenizer.training.presets import PRESETS

THREADS = 2
# Unigram training is many times slower, so it gets less.
SAMPLE_MB = {"roberta": 31, "gpt": 31, "bert": 31, "t5": 8}
CAP_MB = 7  # a tenth of the prose
CHUNK_MB = 4


def run(corpus: Path, work: Path) -> str:
    prose = corpus.resolve() / "prose.csv"
    _train("ours", _prepare(prose, work, preset="gpt", max_mb=1))  # compiles the merge loop
    speeds = []
    for preset, size in SAMPLE_MB.items():
        build = _prepare(prose, work, preset=preset, max_mb=size)
        ours, plain = (json.loads(_train(way, build).output.splitlines()[-1]) for way in ("ours", "plain"))
        times = [f"{result[key]:.1f}" for key in ("seconds", "cpu_seconds") for result in (ours, plain)]
        shared = len(set(ours["tokens"]) & set(plain["tokens"])) / len(plain["tokens"])
        speeds.append([f"`{preset}`", size, *times, f"{plain['seconds'] / ours['seconds']:.1f}", f"{shared:.1%}"])

    memory = []
    for path in (_first_tenth(prose, work), prose):
        build = _prepare(path, work, preset="gpt", max_mb=CAP_MB)
        memory.append([f"{path.stat().st_size / 1e6:.0f}", f"{_train('ours', build).peak_mb:.0f}"])

    header = ["Preset", "MB", "Ours, s", "Plain, s", "Ours, CPU s", "Plain, CPU s", "Times as fast", "Tokens in common"]
    return (
        f"English prose, {THREADS} threads, default vocabulary sizes, imports left out. Plain is `train_from_iterator` "
        "with the same pipeline and sample, already in memory; ours includes drawing and reading the sample, and "
        "importing Numba, but not compiling the merge loop, which happens once for a user. "
        "`t5` trains with SentencePiece, so its vocabulary differs.\n\n"
        f"{table(header, speeds)}\nPeak memory of `gpt` with `max_mb: {CAP_MB}` and `chunk_mb: {CHUNK_MB}`:\n\n"
        f"{table(['Corpus, MB', 'Memory, MB'], memory)}"
    )


def _first_tenth(path: Path, work: Path) -> Path:
    import pandas

    records = pandas.read_csv(path, keep_default_na=False)
    sizes = records["text"].str.len().cumsum()
    records[sizes <= sizes.iloc[-1] / 10].to_csv(work / "tenth.csv", index=False)
    return work.resolve() / "tenth.csv"


def _prepare(path: Path, work: Path, **train: object) -> Build:
    """A build that has run up to the training."""
    config = {"sources": [str(path)], "tokenizer": {"train": train}, "objective": "tokens", "chunk_mb": CHUNK_MB}
    folders = {"cache": str(work.resolve() / "cache"), "output": str(work.resolve() / "out")}
    plan = Build.freeze(Config.model_validate(config | folders)).plan
    for kind in (Split, Partition):
        stage = Build(plan)[kind]
        for task in stage.tasks():
            if not stage.is_done(task):
                stage.run(task, THREADS)
    return Build(plan)


def _train(way: str, build: Build) -> Measurement:
    arguments = (way, build.config.model_dump_json())
    return measure(sys.executable, "-m", "benchmarks.training", *arguments, cwd=Path(__file__).parents[1])


def _train_plainly(texts: list[str], training: Training) -> Tokenizer:
    preset = PRESETS[training.preset]
    special = list(dict.fromkeys(preset.roles.values()))
    options = {"vocab_size": training.vocab_size, "special_tokens": special, "show_progress": False}
    if training.preset == "t5":
        trainer = trainers.UnigramTrainer(unk_token=preset.roles["unk"], **options)
    elif training.preset == "bert":
        trainer = trainers.WordPieceTrainer(**options)
    else:
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    tokenizer = preset.pipeline(training.cased)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def _time_one(way: str, config_json: str) -> None:
    import pandas  # noqa: F401  Arrow would import it while the clock runs

    os.environ["RAYON_NUM_THREADS"] = str(THREADS)
    config = Config.model_validate_json(config_json)
    stage, training = Build.freeze(config)[PrepareTokenizer], config.tokenizer.train
    portions = stage.sample().values() if way == "plain" else ()
    texts = [text for portion in portions for array, times in portion.texts() for text in array.to_pylist() * times]

    start, cpu_start = time.perf_counter(), time.process_time()
    tokenizer = _train_plainly(texts, training) if way == "plain" else learn(stage.sample(), training)[0]
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    print(json.dumps({**times, "tokens": list(tokenizer.get_vocab())}))


if __name__ == "__main__":
    _time_one(*sys.argv[1:])
