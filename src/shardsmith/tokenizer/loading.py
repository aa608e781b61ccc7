"""Load a `transformers` tokenizer from the Hub, a folder or a bare file."""

from typing import Any

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.tokenizer.origin import local_path


def load_tokenizer(settings: Tokenizer) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(local_path(settings) or settings.name, revision=settings.revision)


def hub_commit(settings: Tokenizer) -> str | None:
    return None
