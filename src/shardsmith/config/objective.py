"""The `objective` section."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.section import Section

# Every objective, with its default length. Its code is the module of that name in `mask/objectives`.
DEFAULT_LENGTHS = {"tokens": None, "causal": 1024, "mlm": 128, "span": 512}

if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[tuple(DEFAULT_LENGTHS)]

# Keys that only some objectives read.
READ_BY = {
    "add_bos": ("tokens", "causal"),
    "add_eos": ("tokens",),
    "packing": ("causal", "mlm", "span"),
    "mask_probability": ("mlm", "span"),
    "mask_token_share": ("mlm",),
    "random_token_share": ("mlm",),
    "whole_words": ("mlm",),
    "mean_span": ("span",),
    "independent": ("span",),
}


class Objective(Section):
    main_key = "name"

    name: Name
    """What a row is."""
    length: int | None = Field(None, ge=1, le=2**24)
    """The most ids in a row. By default 128 for `mlm`, 512 for `span`, 1,024 for `causal` and no limit for `tokens`."""
    overflow: Literal["split", "truncate", "drop"] = "split"
    """What becomes of a document that is longer than a row."""
    pad: bool = False
    """Pad rows to `length`, and add `attention_mask`."""
    min_tokens: int = Field(0, ge=0)
    """Drop documents with fewer tokens."""
    max_unknown: float = Field(1.0, ge=0, le=1)
    """Drop documents in which a larger share of the tokens is unknown."""
    add_bos: bool | None = None
    """Start each row with BOS. By default `causal` does, if the tokenizer has one."""
    add_eos: bool = False
    """End each document with EOS."""
    packing: Literal["none", "concatenate", "best_fit"] | None = None
    """How documents share a row. `concatenate` fills every row and cuts anywhere; `best_fit` cuts no document that
    fits in a row. By default `concatenate` for `causal`, and otherwise `none`."""
    mask_probability: float = Field(0.15, gt=0, lt=1)
    """The share of tokens to predict."""
    mask_token_share: float = Field(0.8, ge=0, le=1)
    """Of the tokens to predict, the share that becomes the mask token."""
    random_token_share: float = Field(0.1, ge=0, le=1)
    """Of the tokens to predict, the share that becomes a random token. The rest stay as they are."""
    whole_words: bool = False
    """Mask all the tokens of a word together."""
    mean_span: float = Field(3.0, ge=1)
    """The mean length of a masked span."""
    independent: bool = False
    """Mask tokens independently, and ignore `mean_span`. Masked neighbours still share a sentinel."""

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.length = self.length or DEFAULT_LENGTHS[self.name]
        if self.packing is None:
            # Past pydantic, which would count the key as one that the user set.
            self.__dict__["packing"] = "concatenate" if self.name == "causal" else "none"
        return self

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.length is None and (self.pad or self.overflow != "split"):
            setting = "pad: true" if self.pad else f"overflow: {self.overflow}"
            raise ValueError(f"`{setting}` needs a row length: set objective.length")
        if self.name == "mlm" and self.mask_token_share + self.random_token_share > 1 + 1e-9:
            raise ValueError(
                f"objective.mask_token_share ({self.mask_token_share:g}) and objective.random_token_share "
                f"({self.random_token_share:g}) add up to more than 1: lower one"
            )
        return self

    def unread_keys(self) -> set[str]:
        return {key for key, readers in READ_BY.items() if self.name not in readers}
