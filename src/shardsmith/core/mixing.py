"""Each source's share of a mix. Tokenizer training and the loader both weigh sources this way."""

from collections.abc import Sequence

import numpy as np


def shares(sizes: Sequence[float], weights: Sequence[float | None], alpha: float | None) -> np.ndarray:
    """The share of each source, given how much text it has. Shares add up to 1, unless every source is empty.

    With no weights, a share is proportional to `size ** alpha`: 1 (or None) keeps the corpus as it is, and 0 makes
    all sources equal. Once any source has a weight, shares are proportional to the weights, and a source without one
    counts as 1. An empty source gets nothing.
    """
    size = np.asarray(sizes, np.float64)
    if any(weight is not None for weight in weights):
        pull = np.array([1.0 if weight is None else weight for weight in weights])
    else:
        pull = size ** (1.0 if alpha is None else alpha)
    pull = np.where(size > 0, pull, 0.0)
    return pull / (pull.sum() or 1.0)
