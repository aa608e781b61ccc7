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
from support.tokenizer_zoo import REFUSED, encoder_of, expected_ids, for_a_large_run, saved

from shardsmith.core.errors import UserError
from shardsmith.core.texts import from_bytes, from_strings, to_strings
from shardsmith.encode import encoder as encoder_module
from shardsmith.encode.cutting import Cuts, into_passages
from shardsmith.encode.encoder import PASSAGE_BYTES, Encoder
from shardsmith.encode.engine import seams, stages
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


@pytest.mark.parametrize("name", FAMILIES)
def test_bytes_that_are_not_utf8_are_refused(name):
    with pytest.raises(ValueError, match="UTF8"):
        for_a_large_run(saved(name)[1]).encode(from_bytes([b"cut short \xf0"]))


def test_the_engine_starts_once_the_run_is_no_longer_small(monkeypatch):
    monkeypatch.setattr(encoder_module, "SMALL_RUN_BYTES", 25)
    encoder = Encoder(saved(BERT)[1])
    encoder.expect(24)
    assert [encoder.encode(["ten bytes."]).tolist() for _ in range(3)] == [[[2702, 27507, 1012]]] * 3
    assert encoder.documents == {"tokenizers": 2, "shardsmith": 1}


@pytest.mark.parametrize("name", REFUSED)
def test_a_pipeline_that_the_engine_does_not_know_runs_on_the_reference(name):
    encoder = encoder_of(name)
    assert encoder.encode(TEXTS).tolist() == expected_ids(saved(name)[0], TEXTS)
    assert encoder.documents == {"tokenizers": len(TEXTS)}
    assert encoder.refusal.startswith("it has")


@pytest.mark.parametrize("name", FAMILIES)
def test_threads_and_batches_change_no_id(name, monkeypatch):
    texts = [*speeches()[:20], "\x7f"]
    expected = encoder_of(name).encode(texts).tolist()
    monkeypatch.setattr(encoder_module, "BATCH_BYTES", 20_000)
    encoder = for_a_large_run(saved(name)[1], threads=3)
    assert encoder.encode(texts).tolist() == expected
    assert set(encoder.documents) == {"shardsmith"}


@pytest.mark.parametrize("cuts", [Cuts.AT_LONE_SPACES, Cuts.AT_WHITESPACE])
@pytest.mark.parametrize("word", ["word ", "слово ", "शब्द ", "단어 "])
def test_a_long_document_is_cut_into_short_passages(cuts, word):
    passages = into_passages(from_strings([word * 20_000]), cuts, PASSAGE_BYTES)
    assert passages.lengths.max() < PASSAGE_BYTES + 20
    assert "".join(to_strings(passages)) == word * 20_000


@pytest.mark.parametrize("name", [T5, "gemma"])
@pytest.mark.parametrize("window", [7, 1000])
def test_a_text_that_cannot_be_cut_is_encoded_a_window_at_a_time(name, window, monkeypatch):
    blob = base64.b64encode(random.Random(0).randbytes(3000)).decode()
    texts = ["", blob, "", f"see {blob[:500]}{'x' * 300}e\u0301東京{blob[500:]} here", ""]
    encoder = encoder_of(name)
    encoder.encode(["admitted"])
    monkeypatch.setattr(seams, "WINDOW_BYTES", window)
    assert encoder.encode(texts).tolist() == expected_ids(saved(name)[0], texts)
    assert set(encoder.documents) == {"shardsmith"}


@pytest.mark.parametrize("name", [GPT2, T5])
def test_a_word_past_the_limit_is_refused_and_the_encoder_stays_sound(name, monkeypatch):
    monkeypatch.setattr(stages, "LONGEST_WORD", 10_000)
    with pytest.raises(UserError, match=r"over 0.01 MB .* from '.?xxxx.*tokenizer\.engine"):
        encoder_of(name).encode(["Unheardof " + "x" * 10_010])
    assert encoder_of(name).encode(["Unheardof "]).tolist() == expected_ids(saved(name)[0], ["Unheardof "])


def test_a_pickled_encoder_keeps_its_settings():
    encoder = pickle.loads(pickle.dumps(encoder_of(BERT, parse_special_tokens=True)))
    assert encoder.encode(["[SEP]"]).tolist() == [[102]]


RUN = """
import pathlib, sys, time
from shardsmith.encode.encoder import Encoder
encoder = Encoder(pathlib.Path(sys.argv[1]))
encoder.encode([f"word{number}" for number in range(int(sys.argv[2]))])
print(*encoder.documents, time.thread_time() / time.process_time(), *sys.modules)
"""


def run(name, words):
    limits = dict.fromkeys(THREAD_LIMITS, "1")
    command = [sys.executable, "-c", RUN, saved(name)[1], str(words)]
    return subprocess.check_output(command, text=True, env=os.environ | limits).split()


@pytest.mark.parametrize("name", FAMILIES)
def test_one_thread_means_one(name):
    engine, share_of_main_thread, *modules = run(name, 200_000)
    assert engine == "shardsmith"
    assert float(share_of_main_thread) > 0.9
    assert not {"transformers", "torch"} & set(modules)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_small_run_does_not_import_numba(name):
    assert "numba" not in run(name, 1000)
