"""Each of the guard's three defences catches a deliberately wrong engine."""

import pytest
from support.corpus import BERT, GPT2, T5, paragraphs
from support.tokenizer_zoo import expected_ids, saved

from shardsmith.core.texts import from_strings, to_strings
from shardsmith.encode import encoder as encoder_module
from shardsmith.encode.encoder import Encoder

pytestmark = pytest.mark.parametrize("name", [GPT2, BERT, T5])


@pytest.fixture
def misreading(monkeypatch, name):
    """Make an encoder whose engine reads some text as another."""

    def make(text, misread):
        load_engine = encoder_module.load_engine

        def load_wrong_engine(*arguments):
            engine = load_engine(*arguments)
            encode = engine.encode
            engine.encode = lambda texts: encode(from_strings([s.replace(text, misread) for s in to_strings(texts)]))
            return engine

        monkeypatch.setattr(encoder_module, "load_engine", load_wrong_engine)
        return Encoder(saved(name)[1])

    return make


def test_probes_refuse_an_engine_that_is_wrong_on_plain_text(name, misreading):
    encoder = misreading("Q", "x")
    assert encoder.engine == "tokenizers"
    assert "probes" in encoder.refusal
    assert encoder.encode(["Quiet"]).tolist() == expected_ids(saved(name)[0], ["Quiet"])


def test_only_documents_with_a_misread_character_go_to_the_reference(name, misreading):
    encoder = misreading("ж", "x")
    fast, texts = encoder.engine, [*paragraphs()[:50], "один ёж", "два кота"]
    assert encoder.encode(texts).tolist() == expected_ids(saved(name)[0], texts)
    assert encoder.documents == {fast: 51, "tokenizers": 1}


def test_the_audit_redoes_everything_after_a_fault_that_no_probe_shows(name, misreading, caplog):
    encoder = misreading("Citizens", "Subjects")
    assert encoder.engine != "tokenizers"
    texts = [f"Citizens, {paragraph}" for paragraph in paragraphs()[:50]]
    assert encoder.encode(texts).tolist() == expected_ids(saved(name)[0], texts)
    assert encoder.documents == {"tokenizers": 50}
    assert encoder.audit_failed
    assert "differs" in caplog.text


def test_the_audit_takes_an_excerpt_of_a_text_that_cannot_be_cut(name, misreading):
    texts = ["Citizens," * 5000]
    assert misreading("Citizens", "Subjects").encode(texts).tolist() == expected_ids(saved(name)[0], texts)
