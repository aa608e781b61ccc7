"""The encoder's inputs, and the `tokenize` job."""

import base64
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from support.corpus import BERT, GPT2, MULTILINGUAL_BERT, T5, speeches
from support.tokenizer_zoo import encoder_of, expected_ids, saved

from shardsmith.core.errors import UserError
from shardsmith.core.texts import from_strings, to_strings
from shardsmith.encode import encoder as encoder_module
from shardsmith.encode.cutting import PASSAGE_BYTES, Cuts, into_passages
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.engines import unigram
from shardsmith.encode.engines.bpe import MANY_TEXTS
from shardsmith.pipeline.job import THREAD_LIMITS

FAMILIES = [GPT2, BERT, T5]
TEXTS = ["", "One text.", "", "", " Another, café\n", "\x7f", ""]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    "container",
    [
        list,
        from_strings,
        lambda texts: pa.array(texts, pa.string()),
        lambda texts: pa.array(["before", *texts, "after"], pa.large_string())[1:-1],
        lambda texts: pa.chunked_array([texts[:2], [], texts[2:]], pa.string()),
    ],
)
def test_every_container_gives_a_row_for_each_text(name, container):
    assert encoder_of(name).encode(container(TEXTS)).tolist() == expected_ids(saved(name)[0], TEXTS)
    assert encoder_of(name).encode(container([])).tolist() == []


def test_a_null_is_refused():
    with pytest.raises(ValueError, match="null"):
        encoder_of(BERT).encode(pa.array(["text", None]))


def test_ids_take_the_narrowest_type():
    assert encoder_of(BERT).encode(["大"]).values.dtype == np.uint16
    assert encoder_of(MULTILINGUAL_BERT).encode(["大"]).values.dtype == np.int32


def test_very_many_short_texts():
    texts = [f"site{number}" if number % 100 else "" for number in range(MANY_TEXTS)]
    assert encoder_of(GPT2).encode(texts).tolist() == expected_ids(saved(GPT2)[0], texts)
    assert encoder_of(GPT2).engine == "gigatoken"


@pytest.mark.parametrize("name", FAMILIES)
def test_threads_and_batches_change_no_id(name, monkeypatch):
    texts = [*speeches()[:20], "\x7f"]
    expected = encoder_of(name).encode(texts).tolist()
    monkeypatch.setattr(encoder_module, "BATCH_BYTES", 20_000)
    encoder = Encoder(saved(name)[1], threads=3)
    assert encoder.encode(texts).tolist() == expected
    assert encoder.engine != "tokenizers"


@pytest.mark.parametrize("cuts", [Cuts.AT_LONE_SPACES, Cuts.AT_WHITESPACE])
@pytest.mark.parametrize("word", ["word ", "слово ", "शब्द ", "단어 "])
def test_a_long_document_is_cut_into_short_passages(cuts, word):
    passages = into_passages(from_strings([word * 20_000]), cuts)
    assert passages.lengths.max() < PASSAGE_BYTES + 20
    assert "".join(to_strings(passages)) == word * 20_000


@pytest.mark.parametrize("window", [7, 1000])
def test_a_long_unigram_word_is_encoded_a_window_at_a_time(window, monkeypatch):
    monkeypatch.setattr(unigram, "WINDOW_BYTES", window)
    monkeypatch.setattr(unigram, "LONGEST_WORD_MB", 0.001)
    blob = base64.b64encode(random.Random(0).randbytes(3000)).decode()
    texts = ["", blob, "", f"see {blob[:500]}{'x' * 300}e\u0301東京{blob[500:]} here", ""]
    tokenizer, folder = saved(T5)
    encoder = Encoder(folder)
    assert encoder.encode(texts).tolist() == expected_ids(tokenizer, texts)
    assert encoder.engine == "tokie"


def test_a_unigram_word_past_the_limit_is_refused():
    with pytest.raises(UserError, match=r"over 3 MB .* from 'xxxx.*tokenizer\.engine"):
        encoder_of(T5).encode(["Before " + "x" * 3_000_010])


def test_a_pickled_encoder_keeps_its_settings():
    encoder = pickle.loads(pickle.dumps(encoder_of(BERT, parse_special_tokens=True)))
    assert encoder.encode(["[SEP]"]).tolist() == [[102]]


THREADS = """
import pathlib, sys, time
from shardsmith.encode.encoder import Encoder
encoder = Encoder(pathlib.Path(sys.argv[1]))
encoder.encode([f"word{number}" for number in range(200_000)])
print(encoder.engine, time.thread_time() / time.process_time())
"""


@pytest.mark.parametrize("name", FAMILIES)
def test_one_thread_means_one(name):
    limits = dict.fromkeys(THREAD_LIMITS, "1")
    command = [sys.executable, "-c", THREADS, saved(name)[1]]
    engine, share_of_main_thread = subprocess.check_output(command, text=True, env=os.environ | limits).split()
    assert engine != "tokenizers"
    assert float(share_of_main_thread) > 0.9
