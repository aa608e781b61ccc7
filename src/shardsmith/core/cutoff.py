"""Find the draw below which documents add up to a wanted size, in fixed memory however many there are.

Each pass over the documents makes a histogram of 16 more bits of their draws, inside the bin where the last pass
found the wanted size. So four passes fix all 64 bits, and nothing is sorted.
"""

from collections.abc import Callable, Iterable

import numpy as np

BITS = 16
BINS = 2**BITS

Chunks = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]  # reads each chunk's draws, and its documents' sizes


def cutoff(chunks: Chunks, wanted: float, slack: float = 0) -> tuple[int, float, float]:
    """A draw, the size of all documents below it, and that of the documents which have just this draw.

    If some cutoffs come within `slack` of `wanted`, it is the roundest of them, which a small edit of the corpus seldom
    moves, and the last number is 0. Otherwise `wanted` falls among the documents of this draw. It must not be more
    than all documents hold. The cutoff never falls as `wanted` rises.
    """
    start, below = 0, 0.0
    for shift in range(64 - BITS, -1, -BITS):
        sizes = _histogram(chunks, start, shift)
        edges = below + np.concatenate([[0], np.cumsum(sizes)])
        if len(near := np.flatnonzero(np.abs(edges - wanted) <= slack)):
            edge = _roundest(int(near[0]), int(near[-1]))
            return start + (edge << shift), float(edges[edge]), 0
        inside = min(int(np.searchsorted(edges, wanted)), BINS) - 1
        start, below = start + (inside << shift), float(edges[inside])
    return start, below, float(sizes[inside])


def _histogram(chunks: Chunks, start: int, shift: int) -> np.ndarray:
    """The sizes in bins of `2 ** shift` draws, of which the first begins at `start`."""
    histogram = np.zeros(BINS)
    for draws, sizes in chunks():
        bins = (draws - np.uint64(start)) >> np.uint64(shift)  # a draw below `start` wraps around, past the last bin
        inside = bins < BINS
        histogram += np.bincount(bins[inside].astype(np.int64), sizes[inside], BINS)
    return histogram


def _roundest(first: int, last: int) -> int:
    """The number from `first` to `last` that ends in the most zero bits."""
    while last and (rounder := last & (last - 1)) >= first:
        last = rounder
    return last
