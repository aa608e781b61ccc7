"""Fetch a tokenizer from the Hub or from a local path, and save it as every later job reads it."""

from pathlib import Path

from shardsmith.config.tokenizer import Tokenizer


def fetch(settings: Tokenizer, folder: Path, refresh: bool = False) -> str | None:
    """Fill the empty `folder` as `save_tokenizer` does, and return the Hub commit, if any."""
    from shardsmith.tokenizer.loading import hub_commit, load_tokenizer
    from shardsmith.tokenizer.saving import save_tokenizer

    save_tokenizer(load_tokenizer(settings), folder)
    return hub_commit(settings)
