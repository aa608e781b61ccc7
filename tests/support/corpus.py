"""Texts and tokenizers for tests."""

import csv
import random
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
INAUGURAL = REPOSITORY / "examples" / "data" / "inaugural.csv"

GPT2 = "openai-community/gpt2"
ROBERTA = "FacebookAI/roberta-base"
BERT = "google-bert/bert-base-uncased"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
T5 = "google-t5/t5-small"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@cache
def speeches():
    with INAUGURAL.open(newline="", encoding="utf-8") as file:
        return [row["text"] for row in csv.DictReader(file)]


@cache
def paragraphs():
    """About 1,400 distinct texts of real prose."""
    return list(dict.fromkeys(line.strip() for text in speeches() for line in text.split("\n") if line.strip()))


def documents(count, seed=0):
    """Any number of distinct texts, about 500 bytes each."""
    rng = random.Random(seed)
    return [f"Note {seed}-{number}. {rng.choice(paragraphs())}" for number in range(count)]


def write_csv(path, texts, column="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", column], *enumerate(texts)])
    return path
