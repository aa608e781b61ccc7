"""How fast each tokenizer encodes each kind of text, and whether its ids are those of `transformers`."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import tokenizers
from pyarrow import csv
from tokenizers import pre_tokenizers
from transformers import TokenizersBackend

from benchmarks.harness import table
from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.byte_level import BYTE_OF
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.pipeline import FALLBACK_PIECES
from shardsmith.tokenizer.loading import load_tokenizer
from shardsmith.tokenizer.saving import save_tokenizer

TOKENIZERS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
# The file, and how many of its blocks to pass over: big.csv starts with prose.
TEXTS = {"Prose": ("prose.csv", 0), "Multilingual": ("multi.csv", 0), "Code": ("big.csv", 10)}
BLOCK_BYTES = 24 << 20
COMPARED_EVERY = 50  # documents
START = """
import sys, time
from shardsmith.encode.encoder import Encoder
encoder = Encoder(sys.argv[1])
encoder.expect(1 << 30)
encoder.encode(["The first text."])
print(time.process_time())
"""


def run(corpus: Path, work: Path) -> str:
    texts = [read_block(corpus / name, skip) for name, skip in TEXTS.values()]
    loaded = {Path(name).name: load_tokenizer(Tokenizer(name=name)) for name in TOKENIZERS}
    loaded["gpt2 with BLOOM's pattern"] = with_blooms_pattern(loaded["gpt2"])
    loaded["gpt2 in Gemma's shape"] = in_gemmas_shape(loaded["gpt2"])
    rows = [[name, *measure_tokenizer(tokenizer, texts, work / name)] for name, tokenizer in loaded.items()]
    return (
        f"MB of text per CPU second, audit included, on {BLOCK_BYTES >> 20} MB of each kind with empty word caches; in "
        f"brackets, `transformers` on every {COMPARED_EVERY}th document. Those documents are the ones compared, less "
        "any that spell a special token. Start is the CPU time of a new process up to its first ids, once the kernels "
        "and the admission are remembered. The gain from a second thread is in wall time, on the code.\n\n"
        + table(["Tokenizer", "Start, s", *TEXTS, "Two threads", "Documents compared", "Different"], rows)
    )


def with_blooms_pattern(gpt2: TokenizersBackend) -> TokenizersBackend:
    backend = tokenizers.Tokenizer.from_str(gpt2.backend_tokenizer.to_str())
    words = pre_tokenizers.Split(tokenizers.Regex(r" ?[^(\s|[.,!?…。，、।۔،])]+"), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    return TokenizersBackend(tokenizer_object=backend)


def in_gemmas_shape(gpt2: TokenizersBackend) -> TokenizersBackend:
    """The merges among ASCII characters, run over whole texts, with byte fallback for all other characters."""
    spelling = {code: byte for code, byte in BYTE_OF.items() if byte < 128} | {ord("Ġ"): ord("▁")}
    stored = json.loads(gpt2.backend_tokenizer.to_str())["model"]["merges"]
    kept = [merge for merge in stored if set(map(ord, "".join(merge))) <= spelling.keys()]
    merges = [(left.translate(spelling), right.translate(spelling)) for left, right in kept]
    pieces = [*map(chr, spelling.values()), *FALLBACK_PIECES, *map("".join, merges)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, byte_fallback=True))
    backend.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    return TokenizersBackend(tokenizer_object=backend)


def read_block(path: Path, skip: int) -> pa.Array:
    reader = csv.open_csv(path, csv.ReadOptions(block_size=BLOCK_BYTES), csv.ParseOptions(newlines_in_values=True))
    for number, batch in enumerate(reader):
        block = batch.column("text")
        if number == skip:
            break
    return block.cast(pa.large_string())


def started(folder: Path, threads: int = 1) -> Encoder:
    encoder = Encoder(folder, threads=threads)
    encoder.expect(BLOCK_BYTES)
    encoder.encode(["The first text."])
    if encoder.refusal:
        raise RuntimeError(f"The engine does not take {folder.name}: {encoder.refusal}")
    return encoder


def wall_seconds(encoder: Encoder, texts: pa.Array) -> float:
    start = time.perf_counter()
    encoder.encode(texts)
    return time.perf_counter() - start


def measure_tokenizer(tokenizer: TokenizersBackend, kinds: list[pa.Array], folder: Path) -> list[object]:
    save_tokenizer(tokenizer, folder)
    spellings = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    speeds, compared, different = [], 0, 0
    for texts in kinds:
        encoder = started(folder)
        start = time.process_time()
        ids = encoder.encode(texts)
        speed = texts.nbytes / 1e6 / (time.process_time() - start)

        sample = {row: texts[row].as_py() for row in range(0, len(texts), COMPARED_EVERY)}
        sample = {row: text for row, text in sample.items() if not any(token in text for token in spellings)}
        before = time.process_time()
        expected = tokenizer(list(sample.values()), add_special_tokens=False, verbose=False)["input_ids"]
        slow_speed = sum(len(text.encode()) for text in sample.values()) / 1e6 / (time.process_time() - before)
        speeds.append(f"{speed:.0f} ({slow_speed:.1f})")
        compared += len(sample)
        different += sum(ids[row].tolist() != right for row, right in zip(sample, expected, strict=True))
    gain = wall_seconds(started(folder), kinds[-1]) / wall_seconds(started(folder, threads=2), kinds[-1])
    start_seconds = float(subprocess.check_output([sys.executable, "-c", START, folder]))
    return [f"{start_seconds:.2f}", *speeds, f"{gain:.1f} times", compared, different]
