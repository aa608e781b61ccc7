import pytest
from support.mixing import Mixer


@pytest.fixture
def mixer(tmp_path, monkeypatch, local_bert):
    monkeypatch.chdir(tmp_path)
    return Mixer(tokenizer={"name": local_bert, "engine": "tokenizers"})
