"""The usual `datasets.map` script, in two processes: with_datasets_map.py FILE COLUMN TOKENIZER OBJECTIVE LENGTH OUT

`causal` packs and `mlm` cuts rows, but does not mask them; `span` and `tokens` only tokenize.
"""

import sys
from itertools import chain
from pathlib import Path

import datasets
from transformers import AutoTokenizer


def main(path: str, column: str, tokenizer_folder: str, objective: str, length: int, out: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)

    def to_rows(texts: list[str]) -> dict[str, list]:
        if objective == "mlm":
            rows = tokenizer(texts, truncation=True, max_length=length, return_overflowing_tokens=True)
            return {"input_ids": rows["input_ids"]}
        documents = tokenizer(texts, return_attention_mask=False)["input_ids"]
        if objective != "causal":
            return {"input_ids": documents}
        ids = list(chain.from_iterable([*document, tokenizer.eos_token_id] for document in documents))
        return {"input_ids": [ids[start : start + length] for start in range(0, len(ids), length)]}

    kind, options = ("csv", {"na_filter": False}) if Path(path).suffix == ".csv" else ("text", {})
    corpus = datasets.load_dataset(kind, data_files=path, split="train", cache_dir=out, **options)
    corpus.map(to_rows, input_columns=column, batched=True, num_proc=2, remove_columns=corpus.column_names)


if __name__ == "__main__":
    *names, length, out = sys.argv[1:]
    main(*names, int(length), out)
