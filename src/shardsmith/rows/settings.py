"""The config keys that all objectives share, and the means for an objective to declare its own.

These are plain dataclasses, so that a job need not import pydantic. `config/objective.py` makes the config's
`objective` section out of them, and checks every value before it gets here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from shardsmith.core.counts import Accounts

Packing = Literal["none", "concatenate", "best_fit"]


def key(default: Any, meaning: str, **rules: Any) -> Any:
    """Declare a config key. `meaning` goes into the docs.

    `rules` are pydantic's limits, such as `ge=0`, or `presets`: names that a user may write in place of a whole value.
    """
    return field(default=default, metadata={"description": meaning, **rules})


def length_key(default: int | None) -> Any:
    return key(default, "The most ids in a row.", ge=1, le=2**24)


def packing_key(default: Packing) -> Any:
    return key(
        default,
        "How documents share a row. `concatenate` fills every row and cuts anywhere; `best_fit` cuts no document that "
        "fits in a row.",
    )


def mask_probability_key() -> Any:
    return key(0.15, "The share of tokens to predict.", gt=0, lt=1)


class Masking(NamedTuple):
    """What masking did to a data set, beside what was asked for."""

    masked: int  # tokens
    rate: float
    asked_rate: float
    mean_span: float | None = None
    asked_span: float | None = None
    part: str = ""  # which rows, if not all are masked alike


@dataclass(frozen=True, kw_only=True)
class RowSettings:
    masks: ClassVar[bool] = False  # whether rows have masks, which the loader can draw afresh
    takes_labels: ClassVar[bool] = False  # whether documents may say which of their ids are trained
    always_pads: ClassVar[bool] = False  # whether rows have one length even without `pad`

    name: str
    length: int | None = length_key(None)
    overflow: Literal["split", "truncate", "drop"] = key(
        "split", "What becomes of a document that is longer than a row."
    )
    pad: bool = key(False, "Pad rows to `length`, and add `attention_mask`.")
    min_tokens: int = key(0, "Drop documents with fewer tokens.", ge=0)
    max_unknown: float = key(1.0, "Drop documents in which a larger share of the tokens is unknown.", ge=0, le=1)

    def check(self) -> None:
        """Raise `ValueError`, with the cure, if keys contradict each other."""
        if self.length is None and (self.pad or self.overflow != "split"):
            setting = "pad: true" if self.pad else f"overflow: {self.overflow}"
            raise ValueError(f"`{setting}` needs a row length: set objective.length")

    def check_training(self, preset: str, sentinels: int) -> None:
        """Raise `ValueError` if a tokenizer that is trained this way could not serve the objective."""

    def masking(self, counts: Accounts) -> Iterator[Masking]:
        """Read the outcome of masking from the meta file's counts."""
        return iter(())


def stored_tokens(counts: Accounts) -> int:
    """The documents' tokens that the rows hold, with every repeat."""
    return counts["tokens"].get("kept", 0) + counts["tokens"].get("repeated", 0)
