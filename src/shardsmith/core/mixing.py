"""Each source's share of a mix. Tokenizer training and the loader both weigh sources this way."""

from collections.abc import Sequence

import numpy as np

from shardsmith.core.errors import UserError


def shares(sizes: Sequence[float], weights: Sequence[float | None], alpha: float | None) -> np.ndarray:
    """The share of each source, given how much text it has. Shares add up to 1, unless every source is empty.

    With no weights, a share is proportional to `size ** alpha`: 1 (or None) keeps the corpus as it is, and 0 makes
    all sources equal. Otherwise shares are proportional to the weights, and every source needs one: no default would
    suit both weights of 0.7 and 0.3 and weights of 70 and 30. An empty source gets nothing.
    """
    size = np.asarray(sizes, np.float64)
    if any(weight is not None for weight in weights):
        if None in weights:
            raise UserError("Some sources have a `weight` and others have none: give one to each, or to none.")
        pull = np.array(weights, np.float64)
    else:
        pull = size ** (1.0 if alpha is None else alpha)
    pull = np.where(size > 0, pull, 0.0)
    return pull / (pull.sum() or 1.0)
