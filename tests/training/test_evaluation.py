import re

import pytest
from support.corpus import BERT, GPT2, documents
from support.training import Corpus
from transformers import AutoTokenizer

from shardsmith.report.comparison import comparison_table


def notes_in(text):
    """Each text of `documents` starts with a number of its own."""
    return set(re.findall(r"Note (\d+-\d+)\. ", text))


@pytest.mark.parametrize(
    ("partition", "train"),
    [
        ({}, {}),
        ({}, {"max_mb": 0.02}),
        ({"valid": 0}, {}),
        ({"assigned": {"a": "train"}}, {"alpha": 0}),
        ({"assigned": {"a": "train", "b": "valid"}, "keep_leaks": True}, {}),
    ],
)
def test_every_source_is_evaluated_on_texts_that_training_never_saw(tmp_path, partition, train):
    corpus = Corpus(tmp_path, {"a": documents(300), "b": documents(100) + documents(100, 1)}, **partition)
    results, examples = corpus.evaluate(**train)
    sample = corpus.sample(**train)
    seen = notes_in(
        "".join(text for part in sample.values() for texts, _ in part.texts() for text in texts.to_pylist())
    )
    assert seen
    assert len(notes_in(examples)) >= 10
    assert not notes_in(examples) & seen
    assert list(results["tokenizers"]["trained"]["sources"]) == ["a", "b"]


def test_held_out_documents_come_first(tmp_path):
    corpus = Corpus(tmp_path, {"a": documents(400)}, valid=0.2)
    held_out = notes_in(corpus.evaluate()[1])
    results, examples = corpus.evaluate(max_mb=0.01, documents=30)
    assert results["documents"] == 30
    assert notes_in(examples) < held_out


def test_nothing_unseen_is_said_plainly(tmp_path):
    corpus = Corpus(tmp_path, {"few": documents(3)}, valid=0)
    results, examples = corpus.evaluate()
    assert (results["documents"], results["tokenizers"], examples) == (0, {}, "")
    assert comparison_table(results).startswith("few is not evaluated")


def test_existing_tokenizers_are_compared_without_training(tmp_path):
    sources = {"plain": ["the cat sat", "Unbelievably\nlong  words"], "odd": ["a ☃ melts \x1b[2J", "\x01"]}
    corpus = Corpus(tmp_path, sources, valid=0)
    results, examples = corpus.evaluate(tokenizer=BERT, baselines=[GPT2])
    assert results["documents"] == 4
    for name in (BERT, GPT2):
        tokenizer, scores = AutoTokenizer.from_pretrained(name), results["tokenizers"][name]
        measured = [(scores["sources"][source], texts) for source, texts in sources.items()]
        for metrics, texts in [*measured, (scores["overall"], sources["plain"] + sources["odd"])]:
            rows = tokenizer(texts, add_special_tokens=False)["input_ids"]
            ids, pairs = [token for row in rows for token in row], list(zip(rows, texts, strict=True))
            expected = {
                "fragmentation": sum(len(row) / len(text.split()) for row, text in pairs) / len(texts),
                "bytes_per_token": len("".join(texts).encode()) / len(ids),
                "unknown_rate": ids.count(tokenizer.unk_token_id) / len(ids),
                "round_trips": sum(tokenizer.decode(row) == text for row, text in pairs) / len(texts),
            }
            assert metrics == pytest.approx(expected, abs=1e-6)
    assert results["tokenizers"][BERT]["overall"]["unknown_rate"] > 0
    assert re.search(rf"^{GPT2} +3  the Ġcat Ġsat$", examples, re.MULTILINE)
    assert r"Unbelievably\nlong" in examples
    assert "\x1b" not in examples
    assert re.search(rf"^plain +{BERT} .* 50\.0%$", comparison_table(results), re.MULTILINE)
