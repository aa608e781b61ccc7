"""The `objective` section."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.section import Section

DEFAULT_LENGTHS = {"tokens": None, "causal": 1024, "mlm": 128, "span": 512}

# Keys that only some objectives read.
READ_BY = {
    "add_bos": ("tokens", "causal"),
    "add_eos": ("tokens",),
    "mask_probability": ("mlm", "span"),
}


class Objective(Section):
    name: Literal["tokens", "causal", "mlm", "span"]
    """What a row is."""
    length: int | None = Field(None, ge=1, le=2**24)
    """The most ids in a row. By default 128 for `mlm`, 512 for `span`, 1,024 for `causal` and no limit for `tokens`."""
    overflow: Literal["split", "truncate", "drop"] = "split"
    """What becomes of a document that is longer than a row."""
    pad: bool = False
    """Pad rows to `length`, and add `attention_mask`."""
    min_tokens: int = Field(0, ge=0)
    """Drop documents with fewer tokens."""
    max_unknown: float = Field(1, ge=0, le=1)
    """Drop documents in which a larger share of the tokens is unknown."""
    add_bos: bool | None = None
    """Start each row with BOS. By default `causal` does, if the tokenizer has one."""
    add_eos: bool = False
    """End each document with EOS."""
    mask_probability: float = Field(0.15, gt=0, lt=1)
    """The share of tokens to predict."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _default_length(self) -> Self:
        self.length = self.length or DEFAULT_LENGTHS[self.name]
        return self

    def unread_keys(self) -> set[str]:
        return {key for key, readers in READ_BY.items() if self.name not in readers}
