"""The `mix` section."""

import re
from decimal import Decimal
from typing import Any

from pydantic import Field, field_validator

from shardsmith.config.section import Section

BUDGET = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*)(\.\d+)?(e\+?\d{1,2})? ?([kmbt]?)", re.IGNORECASE)
UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


class Mix(Section):
    tokens: int | None = Field(None, ge=1, le=10**15)
    """The budget of `train`, such as `100M`, `10B` or `1.5e9`. By default, the most that fits."""
    max_repeats: int = Field(1, ge=1, le=10_000)
    """The most times that a document is stored."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws another sample of each source."""

    @field_validator("tokens", mode="before")
    @classmethod
    def _spelt_out(cls, value: Any) -> int | None:
        if value is None:
            return None
        if match := BUDGET.fullmatch(str(value).strip()):
            number = Decimal(match[0].removesuffix(match[4]).replace(",", "")) * UNITS[match[4].lower()]
            if number == int(number):
                return int(number)
        raise ValueError(f"should be a whole number of tokens, such as 500000, 100M, 10B or 1.5e9, not {value!r}")
