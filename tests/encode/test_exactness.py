"""Ids equal those of `transformers`, with the guard off: it is a net, and must not be what makes these pass."""

import argparse
import encodings.cp1251
import inspect
import random
import textwrap
import tokenize
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.awkward import awkward_strings
from support.corpus import BERT, GPT2, MINILM, MULTILINGUAL_BERT, ROBERTA, T5, XLM_ROBERTA, paragraphs, speeches
from support.tokenizer_zoo import ADDED, SMOLLM, VARIATIONS, encoder_of, expected_ids, for_a_large_run, saved
from transformers import BertTokenizer

from shardsmith.encode import encoder as encoder_module
from shardsmith.encode.engine import pre_tokenizing
from shardsmith.tokenizer.saving import save_tokenizer

HUB = [GPT2, ROBERTA, SMOLLM, BERT, MULTILINGUAL_BERT, MINILM, T5, XLM_ROBERTA]
MULTILINGUAL = [
    "Der Fluß fließt über die Straße, während Öl und Äpfel verkauft werden.",
    "Вчера вечером мы долго гуляли по набережной. Ёлки стояли в снегу!",
    "Ο ΔΡΟΜΟΣ προς τη θάλασσα είναι μακρύς.",
    "今天天气很好，我们去公园散步。東京駅で電車を待っています。ｶﾞｷﾞｸﾞ",
    "오늘은 날씨가 좋습니다.",
    "आज मौसम बहुत अच्छा है। क्षत्रिय ज़िंदगी",
    "วันนี้อากาศดีมาก น้ำใสสะอาด",
    "الطَّقْسُ جَمِيلٌ الْيَوْمَ. מזג האוויר יפה היום",
    "Hôm nay thời tiết rất đẹp. İstanbul'da ılık bir gün.",
]


@pytest.fixture(autouse=True)
def no_guard(monkeypatch):
    monkeypatch.setattr(encoder_module, "admit", lambda *_: None)
    monkeypatch.setattr(encoder_module, "passes_audit", lambda *_: True)
    monkeypatch.setattr(encoder_module, "cuts_hold", lambda *_: True)


@cache
def real_texts():
    code = [inspect.getsource(module)[:30_000] for module in (argparse, textwrap, tokenize, encodings.cp1251)]
    rng, words = random.Random(0), " ".join(paragraphs()[:50]).lower().split()
    domains = [f"{rng.choice(words)}{rng.choice(['', '-', '24'])}{rng.choice(words)}.com" for _ in range(500)]
    return [*speeches()[:6], *code, code[0].replace("    ", "\t"), *domains, *MULTILINGUAL]


def assert_exact(name, texts):
    encoder = encoder_of(name)
    found, expected = encoder.encode(texts).tolist(), expected_ids(saved(name)[0], texts)
    assert [text for text, ids, right in zip(texts, found, expected, strict=True) if ids != right] == []
    assert set(encoder.documents) == {"shardsmith"}


@pytest.mark.parametrize("name", HUB)
def test_real_text_is_exact(name):
    assert_exact(name, real_texts())


@pytest.mark.parametrize("name", [*HUB, *VARIATIONS])
def test_awkward_strings_are_exact(name, monkeypatch):
    texts = awkward_strings(2000, extra=[*ADDED, "COVÍD", "ｃovid", "New\tYork", "Zanzibar", ", and", "``"])
    assert_exact(name, [*texts, *MULTILINGUAL])
    # Text that is mostly ASCII takes a path of its own, and long text is cut wherever that is allowed.
    monkeypatch.setattr(pre_tokenizing, "MOSTLY_ASCII", 0)
    monkeypatch.setattr(encoder_module, "PASSAGE_BYTES", 1)
    assert_exact(name, [*texts[:500], " ".join(texts[500:1500]), speeches()[0], inspect.getsource(textwrap)])


@pytest.mark.parametrize("name", [GPT2, SMOLLM, BERT, T5, "qwen", "small wordpiece", "gemma"])
def test_runs_and_long_words_are_exact(name):
    runs = [character * count for character in "-=0a \n\u0301" for count in (*range(1, 40), 100, 101, 5000)]
    assert_exact(name, [*runs, *(f"{{e{run}" for run in runs), "ab" * 40_000, "é," * 30_000, "\x04\x06"])


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
@settings(max_examples=60)
@given(texts=st.lists(st.text(), min_size=1, max_size=8))
def test_any_text_is_exact(name, texts):
    assert_exact(name, texts)


def test_a_wordpiece_that_ends_inside_a_longer_piece_is_unknown(tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "x", "##yz"]
    save_tokenizer(BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}), tmp_path)
    encoder = for_a_large_run(tmp_path)
    assert encoder.encode(["xyz xy x"]).tolist() == [[5, 6, 1, 5]]
    assert encoder.documents == {"shardsmith": 1}
