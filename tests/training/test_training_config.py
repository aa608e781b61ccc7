import json

import pytest
from pydantic import ValidationError
from support.corpus import paragraphs
from support.training import Corpus

from shardsmith.config.training import Training
from shardsmith.core.errors import UserError


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("configs"), {"speeches": paragraphs()[:100]})


def test_a_preset_brings_its_defaults():
    roberta = Training.model_validate("roberta")
    assert (roberta.vocab_size, roberta.cased, roberta.max_length, roberta.max_documents) == (64_000, False, 512, 10**7)
    assert Training(preset="t5", vocab_size=8000).sentinels == 100


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"preset": "gtp"}, "1 validation error"),
        ({"preset": "t5", "vocab_size": 300}, "at least 361"),
        ({"cased": False}, "lossless"),
        ({"special_tokens": [""]}, "special_tokens"),
        ({"model_template": "FacebookAI/roberta-base"}, "download its config.json"),
        ({"model_template": {"hidden_size": 64}}, "model_type"),
        ({"max_mb": 5000}, "max_mb"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(ValidationError, match=message):
        Training(**{"preset": "gpt", **keys})


def test_a_template_file_keeps_its_shape_and_takes_the_tokenizers_ids(corpus, tmp_path):
    template = {"model_type": "roberta", "hidden_size": 48, "vocab_size": 50265, "pad_token_id": 1, "mask_token_id": 9}
    (tmp_path / "config.json").write_text(json.dumps(template))
    assert corpus.build("split", model_template=str(tmp_path)).config.tokenizer.train.model_template == template
    folder = corpus.train(preset="roberta", model_template=str(tmp_path), max_length=600).folder
    saved = json.loads((folder / "model" / "config.json").read_text())
    assert (saved["hidden_size"], saved["vocab_size"], saved["max_position_embeddings"]) == (48, 1000, 602)
    assert [saved[f"{role}_token_id"] for role in ("pad", "bos", "eos", "mask")] == [0, 1, 2, 4]
    assert not (folder / "base").exists()


def test_a_template_may_be_a_model_type(corpus):
    saved = json.loads((corpus.train(model_template="llama").folder / "model" / "config.json").read_text())
    assert [saved[key] for key in ("model_type", "vocab_size", "eos_token_id", "pad_token_id")] == ["llama", 1000, 0, 1]


@pytest.mark.parametrize("template", ["roberta-base", "vit", {"model_type": "bert", "hidden_size": "wide"}])
def test_an_unusable_template_is_refused(corpus, template):
    with pytest.raises(UserError, match="model_template"):
        corpus.train(model_template=template)
