"""The ways in which a `span` row can be masked: how much of it, in how many spans, and how much text fits."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np

from shardsmith.rows.settings import key

MEAN_SPAN = 3.0

# The mixture of "UL2: Unifying Language Learning Paradigms": two regular, one sequential and four extreme denoisers.
UL2: list[dict[str, Any]] = [
    {"prefix": "[NLU]", "mean_span": 3, "mask_probability": 0.15},
    {"prefix": "[NLU]", "mean_span": 8, "mask_probability": 0.15},
    {"prefix": "[S2S]", "prefix_lm": True, "mask_probability": 0.25},
    {"prefix": "[NLG]", "mean_span": 3, "mask_probability": 0.5},
    {"prefix": "[NLG]", "mean_span": 8, "mask_probability": 0.5},
    {"prefix": "[NLG]", "mean_span": 64, "mask_probability": 0.15},
    {"prefix": "[NLG]", "mean_span": 64, "mask_probability": 0.5},
]


@dataclass(frozen=True, kw_only=True)
class Denoiser:
    """An entry of `objective.denoisers`."""

    mean_span: float | None = key(None, "The mean length of a masked span. By default 3.", ge=1)
    mask_probability: float | None = key(
        None, "The share of tokens to predict. By default 0.15, or 0.25 with `prefix_lm`.", gt=0, lt=1
    )
    prefix_lm: bool = key(False, "Mask one span of random length, which runs to the end of the row.")
    prefix: str = key("", "Text that starts the inputs of each row, such as `[NLU]`.")
    weight: float = key(1.0, "Its share of the rows is in proportion to this.", gt=0)

    @property
    def rate(self) -> float:
        return self.mask_probability or (0.25 if self.prefix_lm else 0.15)

    @property
    def span(self) -> float | None:
        return None if self.prefix_lm else self.mean_span or MEAN_SPAN


@dataclass(frozen=True)
class Spans:
    """T5's own masking: rows of one length have the same number of masked tokens, and of spans."""

    rate: float
    mean_span: float

    def most(self, tokens: int) -> tuple[int, int]:
        """The most masked tokens and spans that a row of this many tokens can get."""
        masked, spans = self._limited(np.array(tokens), np.rint)
        return int(masked), int(spans)

    def draw(self, tokens: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The number of masked tokens and of spans for each row."""
        return self._limited(tokens, np.rint)

    def most_inputs(self, tokens: int) -> int:
        masked, spans = self.most(tokens)
        return tokens - masked + spans

    def room(self, inputs: int) -> int:
        """The most tokens that are sure to give no more than that many inputs: 568 for 511, with T5's settings."""
        return bisect_right(range(1, 2**31), inputs, key=self.most_inputs)

    def spans_to_serve(self, tokens: int) -> int:
        """How many sentinels rows of this many tokens need."""
        return self.most(tokens)[1]

    def _limited(self, tokens: np.ndarray, to_whole: Any) -> tuple[np.ndarray, np.ndarray]:
        """Every row gets a span, and keeps a token if it has two. Spans never touch, so the gaps limit their number."""
        masked = _some_but_not_all(to_whole(tokens * self.rate), tokens)
        spans = np.clip(to_whole(masked / self.mean_span), 1, tokens - masked + 1)
        return masked, spans.astype(np.int64)


class TrueMeanSpans(Spans):
    """Rounds at random. With long spans a row has only one or two, and plain rounding would be far off on average."""

    def most(self, tokens: int) -> tuple[int, int]:
        masked = int(_some_but_not_all(np.ceil(tokens * self.rate), np.array(tokens)))
        return masked, int(np.ceil(masked / self.mean_span))

    def draw(self, tokens: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return self._limited(tokens, lambda amounts: _round_at_random(amounts, rng))

    def most_inputs(self, tokens: int) -> int:
        least_masked = int(_some_but_not_all(np.floor(tokens * self.rate), np.array(tokens)))
        return tokens - least_masked + int(np.ceil(least_masked / self.mean_span))


@dataclass(frozen=True)
class IndependentTokens(Spans):
    """Each token is as likely to be masked whatever its neighbours are. A run of masked tokens is a span."""

    sentinels: int  # a row that would draw more runs than this gets fewer and longer ones

    def most(self, tokens: int) -> tuple[int, int]:
        masked, _ = super().most(tokens)
        return masked, min(masked, self.sentinels)

    def draw(self, tokens: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        masked, _ = super().draw(tokens, rng)
        runs = rng.hypergeometric(tokens - masked + 1, masked - 1, masked)
        return masked, np.minimum(runs, self.sentinels)

    def most_inputs(self, tokens: int) -> int:
        return tokens

    def spans_to_serve(self, tokens: int) -> int:
        """The mean number of runs."""
        masked, _ = self.most(tokens)
        return round(masked * (tokens - masked + 1) / tokens)


class LastSpan(Spans):
    """Prefix-LM. The masked share of a row is uniform over the widest range that has `rate` in its middle."""

    @property
    def _shares(self) -> tuple[float, float]:
        reach = min(self.rate, 1 - self.rate)
        return self.rate - reach, self.rate + reach

    def most(self, tokens: int) -> tuple[int, int]:
        return int(_some_but_not_all(np.ceil(tokens * self._shares[1]), np.array(tokens))), 1

    def draw(self, tokens: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        masked = _round_at_random(tokens * rng.uniform(*self._shares, len(tokens)), rng)
        return _some_but_not_all(masked, tokens), np.ones(len(tokens), np.int64)

    def most_inputs(self, tokens: int) -> int:
        return tokens


def _round_at_random(amounts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round up or down so that the mean stays true, however small the amounts are."""
    return (amounts + rng.random(len(amounts))).astype(np.int64)


def _some_but_not_all(masked: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(masked, tokens - 1), 1).astype(np.int64)
