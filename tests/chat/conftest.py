import pytest
from support.chatting import chat_tokenizer
from support.corpus import GPT2


@pytest.fixture
def tokenizer_named(tmp_path_factory):
    return lambda name, **options: chat_tokenizer(name, tmp_path_factory.getbasetemp(), **options)


@pytest.fixture
def small(tokenizer_named):
    """A byte-level tokenizer, its folder and its encoder."""
    return tokenizer_named(GPT2)
