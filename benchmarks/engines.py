"""How fast each tokenizer encodes each kind of text, and whether its ids are those of `transformers`."""

import time
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import table
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.encode.encoder import Encoder
from shardsmith.tokenizer.loading import load_tokenizer
from shardsmith.tokenizer.saving import save_tokenizer

TOKENIZERS = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
# The file, and how many of its blocks to pass over: big.csv starts with prose.
TEXTS = {"Prose": ("prose.csv", 0), "Multilingual": ("multi.csv", 0), "Code": ("big.csv", 10)}
BLOCK_BYTES = 24 << 20
COMPARED_EVERY = 25  # documents


def run(corpus: Path, work: Path) -> str:
    texts = [read_block(corpus / name, skip) for name, skip in TEXTS.values()]
    rows = [measure_tokenizer(name, texts, work / Path(name).name) for name in TOKENIZERS]
    return (
        f"MB of text per CPU second, guard included, on {BLOCK_BYTES >> 20} MB of each kind with cold caches; in "
        f"brackets, `transformers` on every {COMPARED_EVERY}th document. Those documents are the ones compared, less "
        "any that spell a special token.\n\n"
        + table(["Tokenizer", "Engine", "Load, s", *TEXTS, "Documents compared", "Different"], rows)
    )


def read_block(path: Path, skip: int) -> pa.Array:
    reader = csv.open_csv(path, csv.ReadOptions(block_size=BLOCK_BYTES), csv.ParseOptions(newlines_in_values=True))
    for number, batch in enumerate(reader):
        block = batch.column("text")
        if number == skip:
            break
    return block.cast(pa.large_string())


def measure_tokenizer(name: str, kinds: list[pa.Array], folder: Path) -> list[object]:
    tokenizer = load_tokenizer(Tokenizer(name=name))
    save_tokenizer(tokenizer, folder)
    spellings = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    speeds, compared, different = [], 0, 0
    for texts in kinds:
        start = time.process_time()
        encoder = Encoder(folder)
        loaded = time.process_time()
        ids = encoder.encode(texts)
        speed = texts.nbytes / 1e6 / (time.process_time() - loaded)

        sample = {row: texts[row].as_py() for row in range(0, len(texts), COMPARED_EVERY)}
        sample = {row: text for row, text in sample.items() if not any(token in text for token in spellings)}
        before = time.process_time()
        expected = tokenizer(list(sample.values()), add_special_tokens=False, verbose=False)["input_ids"]
        slow_speed = sum(len(text.encode()) for text in sample.values()) / 1e6 / (time.process_time() - before)
        speeds.append(f"{speed:.0f} ({slow_speed:.1f})")
        compared += len(sample)
        different += sum(ids[row].tolist() != right for row, right in zip(sample, expected, strict=True))
    return [Path(name).name, encoder.engine, f"{loaded - start:.2f}", *speeds, compared, different]
