"""Each of the guard's defences catches a deliberately wrong engine, or a deliberately wrong cut."""

import pytest
from support.corpus import BERT, GPT2, T5, paragraphs, speeches
from support.tokenizer_zoo import SPACED_MARKS, expected_ids, for_a_large_run, saved

from shardsmith.core.texts import from_strings, to_strings
from shardsmith.encode import encoder as encoder_module
from shardsmith.encode import guard
from shardsmith.encode.cutting import Cuts
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.engine import Engine

each_family = pytest.mark.parametrize("name", [GPT2, BERT, T5])


@pytest.fixture
def misreading(monkeypatch):
    """Make an encoder whose engine reads some text as another."""

    def make(name, text, misread):
        encode = Engine.encode

        def encode_wrongly(engine, texts):
            return encode(engine, from_strings([string.replace(text, misread) for string in to_strings(texts)]))

        monkeypatch.setattr(Engine, "encode", encode_wrongly)
        encoder = for_a_large_run(saved(name)[1])
        assert encoder.engine == "shardsmith"
        return encoder

    return make


@pytest.fixture
def nothing_remembered(monkeypatch):
    remembered = {}
    monkeypatch.setattr(guard, "recall", lambda _, key: remembered.get(repr(key)))
    monkeypatch.setattr(guard, "remember", lambda _, key, content: remembered.update({repr(key): content}))


@each_family
def test_probes_refuse_an_engine_that_is_wrong_on_plain_text(name, misreading):
    encoder = misreading(name, "Q", "x")
    assert encoder.encode(["Quiet"]).tolist() == expected_ids(saved(name)[0], ["Quiet"])
    assert encoder.engine == "tokenizers"
    assert "probes" in encoder.refusal


@pytest.mark.parametrize(("name", "entry"), [(GPT2, " Zimbabwe"), (BERT, "zimbabwe"), ("whole words", "Zanzibar")])
def test_admission_refuses_an_engine_that_is_wrong_on_one_entry(name, entry, misreading, nothing_remembered):
    encoder = misreading(name, entry, "elsewhere")
    encoder.encode(["Nothing in this text is misread."])
    assert encoder.engine == "tokenizers"
    assert "vocabulary" in encoder.refusal


def test_the_vocabulary_is_tried_once_for_each_tokenizer(monkeypatch, nothing_remembered):
    tried, probes = [], guard.vocabulary_probes
    monkeypatch.setattr(guard, "vocabulary_probes", lambda pipeline: tried.append(pipeline) or probes(pipeline))
    for name in ("llama", "gemma", "llama"):
        for_a_large_run(saved(name)[1]).encode(["text"])
    assert len(tried) == 2


def test_an_entry_that_no_merge_reaches_is_exact():
    texts = [*paragraphs()[:100], "They sailed to Zanzibar at last."]
    encoder = for_a_large_run(saved("whole words")[1])
    assert encoder.encode(texts).tolist() == expected_ids(saved("whole words")[0], texts)
    assert set(encoder.documents) == {"shardsmith"}


@each_family
@pytest.mark.parametrize("texts", [[f"Citizens; {number}" for number in range(50)], ["Citizens;" * 5000]])
def test_the_audit_redoes_everything_after_a_fault_that_no_probe_shows(name, texts, misreading, caplog):
    encoder = misreading(name, "Citizens;", "Subjects;")
    assert encoder.encode(texts).tolist() == expected_ids(saved(name)[0], texts)
    assert encoder.documents == {"tokenizers": len(texts)}
    assert encoder.audit_failed
    assert "differs" in caplog.text


@pytest.mark.parametrize("engine", ["auto", "tokenizers"])
@pytest.mark.parametrize("name", ["bloom", "multi-word"])
def test_a_pattern_whose_pieces_may_span_a_space_is_not_cut(name, engine, monkeypatch):
    monkeypatch.setattr(encoder_module, "cuts_hold", lambda *_: True)
    monkeypatch.setattr(encoder_module, "REFERENCE_PASSAGE_BYTES", 100)
    encoder, texts = for_a_large_run(saved(name)[1], engine=engine), [*speeches()[:3], SPACED_MARKS]
    assert encoder.encode(texts).tolist() == expected_ids(saved(name)[0], texts)
    assert not encoder.audit_failed


@pytest.mark.parametrize("engine", ["auto", "tokenizers"])
def test_the_audit_sees_a_cut_that_changes_ids(engine, monkeypatch):
    monkeypatch.setattr(encoder_module, "allowed_cuts", lambda _: Cuts.AT_LONE_SPACES)
    monkeypatch.setattr(encoder_module, "cuts_hold", lambda *_: True)
    monkeypatch.setattr(encoder_module, "REFERENCE_PASSAGE_BYTES", 1000)
    # The normalizer puts a mark before every passage.
    tokenizer, folder = saved("older llama")
    encoder, texts = for_a_large_run(folder, engine=engine), ["some words " * 5000]
    assert encoder.encode(texts).tolist() == expected_ids(tokenizer, texts)
    assert encoder.audit_failed == (engine == "auto")


def test_probes_stop_a_cut_that_changes_ids(monkeypatch, caplog):
    monkeypatch.setattr(encoder_module, "allowed_cuts", lambda _: Cuts.AT_LONE_SPACES)
    monkeypatch.setattr(encoder_module, "REFERENCE_PASSAGE_BYTES", 1000)
    tokenizer, folder = saved("older llama")
    encoder, texts = Encoder(folder), ["some words " * 5000]
    assert encoder.encode(texts).tolist() == expected_ids(tokenizer, texts)
    assert not caplog.text
