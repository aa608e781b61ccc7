"""The loader and `pack`, beside the usual ways with `datasets` and `transformers`."""

import time
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers

import shardsmith
from benchmarks.harness import table
from benchmarks.projects import BERT, GPT2, T5, build, configure

BATCH_SIZE, STEPS, LENGTH = 32, 400, 1024


def run(corpus: Path, work: Path) -> str:
    datasets.disable_progress_bars()
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    prose = (corpus / "prose.csv").resolve()

    def output(tokenizer: str, **objective: Any) -> Path:
        name = f"{objective['name']}-{objective['length']}"
        build(configure(work / "project", sources=str(prose), tokenizer=tokenizer, objective=objective, output=name))
        return work / "project" / name

    bert, t5, gpt2 = map(transformers.AutoTokenizer.from_pretrained, (BERT, T5, GPT2))
    gpt2.pad_token = gpt2.eos_token
    masking = transformers.DataCollatorForLanguageModeling(bert)
    shifting = transformers.DataCollatorForLanguageModeling(gpt2, mlm=False)
    mlm, span = output(BERT, name="mlm", length=128), output(T5, name="span", length=512)
    causal, tokens = output(GPT2, name="causal", length=LENGTH), output(GPT2, name="tokens", length=LENGTH)
    speeds = [
        _compare("`mlm`, 128, fresh masks", mlm, True, output(BERT, name="tokens", length=128), masking),
        _compare("`span`, 512, stored masks", span, False, span, transformers.DataCollatorForSeq2Seq(t5)),
        _compare("`span`, 512, fresh masks beside stored", span, True, span, transformers.DataCollatorForSeq2Seq(t5)),
        _compare("`causal`, 1,024", causal, False, causal, shifting),
        _compare("`tokens`, up to 1,024", tokens, False, tokens, shifting),
    ]
    return "\n".join(
        [
            f"Shuffled, collated batches of {BATCH_SIZE} rows of prose.csv, in one process, over {STEPS} steps. "
            "`datasets` reads the same shards (unmasked rows for `mlm`) in whichever format is fastest, into the "
            "matching `transformers` collator. That library has no collator that masks spans. Fresh masks include "
            "loading Numba once, which is most of the time of so few steps.\n",
            table(["Rows", "shardsmith, rows/s", "`datasets`, rows/s", "Speed-up"], speeds),
            f"Padding in an epoch of `tokens` rows, in batches of {BATCH_SIZE}:\n",
            table(["Batches", "Padding"], _padding(tokens)),
            f"prose.csv from a `datasets.Dataset` to GPT-2 rows of {LENGTH:,}. The `map` way tokenizes in batches, "
            "then joins and cuts the lists. Both may use every core, and both include their set-up.\n",
            table(["Way", "Seconds", "CPU seconds", "Speed-up"], _packing(prose, work, gpt2)),
        ]
    )


def _compare(name: str, ours: Path, remask: bool, theirs: Path, collator: Any) -> list[str]:
    fast = _rows_a_second(shardsmith.load(ours, remask=remask).batches(BATCH_SIZE))
    dataset = shardsmith.load(theirs).to_datasets(None)
    dataset = dataset.select_columns([column for column in dataset.column_names if column != "seq_lengths"])
    slow = max(
        _rows_a_second(torch.utils.data.DataLoader(dataset.with_format(format), BATCH_SIZE, True, collate_fn=collator))
        for format in (None, "numpy", "torch")
    )
    return [name, f"{fast:,.0f}", f"{slow:,.0f}", f"{fast / slow:.1f}×"]


def _rows_a_second(batches: Iterable[Any]) -> float:
    start = time.process_time()
    rows = sum(len(batch["input_ids"]) for batch in islice(batches, STEPS))
    return rows / (time.process_time() - start)


def _padding(folder: Path) -> list[list[str]]:
    lines = []
    for name, by_length in (("Random", False), ("`by_length=True`", True)):
        real = positions = 0
        for batch in shardsmith.load(folder).batches(BATCH_SIZE, by_length=by_length):
            real, positions = real + int(batch["attention_mask"].sum()), positions + batch["attention_mask"].numel()
        lines.append([name, f"{1 - real / positions:.1%}"])
    return lines


def _packing(prose: Path, work: Path, tokenizer: Any) -> list[list[str]]:
    dataset = datasets.Dataset.from_csv(str(prose), cache_dir=str(work / "datasets"), keep_default_na=False)
    timings = {}
    for name, way in (("`datasets.map`", _pack_with_map), ("`shardsmith.pack`", shardsmith.pack)):
        wall, cpu = time.perf_counter(), time.process_time()
        way(dataset, tokenizer, LENGTH)
        timings[name] = time.perf_counter() - wall, time.process_time() - cpu
    slow = timings["`datasets.map`"][0]
    return [[name, f"{wall:.1f}", f"{cpu:.1f}", f"{slow / wall:.1f}×"] for name, (wall, cpu) in timings.items()]


def _pack_with_map(dataset: Any, tokenizer: Any, length: int) -> Any:
    def rows(batch: dict[str, list[str]]) -> dict[str, list[list[int]]]:
        documents = tokenizer(batch["text"], return_attention_mask=False)["input_ids"]
        ids = list(chain.from_iterable([*document, tokenizer.eos_token_id] for document in documents))
        return {"input_ids": [ids[start : start + length] for start in range(0, len(ids) - length + 1, length)]}

    return dataset.map(rows, batched=True, remove_columns=dataset.column_names).with_format("torch")
