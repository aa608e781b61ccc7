"""Ids equal those of `transformers`, with the audit off: it is a net, and must not be what makes these pass."""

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
from support.tokenizer_zoo import ADDED, SMOLLM, VARIATIONS, encoder_of, expected_ids, saved
from transformers import BertTokenizer

from shardsmith.encode.encoder import Encoder
from shardsmith.tokenizer.saving import save_tokenizer

ENGINES = {
    **dict.fromkeys([GPT2, ROBERTA, SMOLLM], "gigatoken"),
    **dict.fromkeys([BERT, MULTILINGUAL_BERT, MINILM, T5, XLM_ROBERTA], "tokie"),
}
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
def no_audit(monkeypatch):
    monkeypatch.setattr(Encoder, "_passes_audit", lambda *_: True)


@cache
def real_texts():
    code = [inspect.getsource(module)[:30_000] for module in (argparse, textwrap, tokenize, encodings.cp1251)]
    rng, words = random.Random(0), " ".join(paragraphs()[:50]).lower().split()
    domains = [f"{rng.choice(words)}{rng.choice(['', '-', '24'])}{rng.choice(words)}.com" for _ in range(500)]
    return [*speeches()[:6], *code, code[0].replace("    ", "\t"), *domains, *MULTILINGUAL]


def assert_exact(name, texts):
    found, expected = encoder_of(name).encode(texts).tolist(), expected_ids(saved(name)[0], texts)
    assert [text for text, ids, right in zip(texts, found, expected, strict=True) if ids != right] == []


@pytest.mark.parametrize("name", ENGINES)
def test_real_text_is_exact_on_the_fast_engine(name):
    before = encoder_of(name).documents[ENGINES[name]]
    assert_exact(name, real_texts())
    assert encoder_of(name).documents[ENGINES[name]] - before > 0.99 * len(real_texts())


@pytest.mark.parametrize("name", [*ENGINES, *VARIATIONS])
def test_awkward_strings_are_exact(name):
    assert encoder_of(name).engine == (ENGINES.get(name) or VARIATIONS[name][0])
    texts = awkward_strings(3000, extra=[*ADDED, "COVÍD", "ｃovid", "New\tYork"])
    assert_exact(name, [*texts, " ".join(texts[:1500]), speeches()[0], *MULTILINGUAL])


@pytest.mark.parametrize("name", [GPT2, SMOLLM, BERT, T5, "qwen", "small wordpiece"])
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
    encoder = Encoder(tmp_path)
    assert encoder.engine == "tokie"
    assert encoder.encode(["xyz xy x"]).tolist() == [[5, 6, 1, 5]]
