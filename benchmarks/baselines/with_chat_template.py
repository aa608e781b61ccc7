"""`datasets.map` with `apply_chat_template` and its mask, in two processes: with_chat_template.py FILE TOKENIZER OUT"""

import sys

import datasets
from transformers import AutoTokenizer


def main(path: str, tokenizer_folder: str, out: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)

    def to_rows(conversations: list[list[dict[str, str]]]) -> dict[str, list]:
        rows = tokenizer.apply_chat_template(conversations, return_assistant_tokens_mask=True)
        return {"input_ids": rows["input_ids"], "assistant_masks": rows["assistant_masks"]}

    corpus = datasets.load_dataset("json", data_files=path, split="train", cache_dir=out)
    corpus.map(to_rows, input_columns="messages", batched=True, num_proc=2, remove_columns=corpus.column_names)


if __name__ == "__main__":
    main(*sys.argv[1:])
