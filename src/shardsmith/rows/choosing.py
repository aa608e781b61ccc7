"""Draw positions at random in many rows at once."""

from __future__ import annotations

import numpy as np


def choose(sizes: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose `counts[i]` of the `sizes[i]` positions of each row; every such set is equally likely.

    The rows lie end to end, and the result has a flag for each position.
    """
    # Draws that collide are made again. Where most of a row is wanted, that ends sooner for the part left out.
    inverted = 2 * counts > sizes
    draws = np.where(inverted, sizes - counts, counts)
    firsts, widths = np.repeat(np.cumsum(sizes) - sizes, draws), np.repeat(sizes, draws)
    taken = np.zeros(sizes.sum(), bool)
    claims = np.empty(len(taken), np.int32)
    while len(firsts):
        positions = (rng.random(len(firsts)) * widths).astype(np.int64)
        positions += firsts
        tickets = np.arange(len(positions), dtype=np.int32)
        claims[positions] = tickets
        lost = np.flatnonzero((claims[positions] != tickets) | taken[positions])
        taken[positions] = True
        firsts, widths = firsts[lost], widths[lost]
    if inverted.any():
        taken ^= np.repeat(inverted, sizes)
    return taken


def round_at_random(amounts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round up or down so that the mean stays true, however small the amounts are."""
    return (amounts + rng.random(len(amounts))).astype(np.int64)
