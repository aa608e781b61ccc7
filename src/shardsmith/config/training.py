"""The `tokenizer.train` and `evaluation` sections."""

from typing import Literal

from pydantic import Field

from shardsmith.config.section import Section


class Training(Section):
    preset: Literal["roberta", "gpt", "bert", "t5"]
    """The kind of tokenizer."""


class Evaluation(Section):
    baselines: list[str] = Field(default_factory=list)
    """Tokenizers to compare with, each a Hub name or a path."""
