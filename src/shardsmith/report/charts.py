"""Lay out histograms. Every position is a fraction of the chart, so that it fits any width."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate, pairwise
from math import log2
from typing import NamedTuple

from shardsmith.core.counts import Counts

MOST_TICKS = 8
MOST_SPAN_BARS = 24
TAIL_SHARE = 0.001


class Bar(NamedTuple):
    least: int
    most: int
    total: int
    left: float
    width: float
    height: float


class Histogram(NamedTuple):
    bars: list[Bar]
    peak: float  # the tallest bar's count for each unit of the axis
    ticks: dict[str, float]  # the position of each label
    mark: float | None = None


def document_histogram(lengths: Counts, longest: int | None) -> Histogram:
    """The meta file's bins on a log axis, marked after `longest`, the most that fits in a row."""
    in_view = [*map(int, lengths), *([longest] if longest else [])]
    edges = [1 << min(in_view).bit_length() - 1]
    while edges[-1] <= max(in_view):
        edges.append(edges[-1] + (1 << max(edges[-1].bit_length() - 3, 0)))
    start, stop = log2(edges[0]), log2(edges[-1])

    def position(length: float) -> float:
        return (log2(length) - start) / (stop - start)

    bars, peak = _bars(lengths, edges, position)
    doublings = [edge for edge in edges if edge.bit_count() == 1]
    ticks = {f"{edge // 1024}K" if edge >= 1024 else str(edge): position(edge) for edge in _thinned(doublings)}
    return Histogram(bars, peak / (stop - start), ticks, position(longest + 1) if longest else None)


def span_histogram(lengths: Counts) -> Histogram:
    """In even bins. The last one also takes the thin tail, which would squeeze the others."""
    present = sorted(map(int, lengths))
    running = list(accumulate(lengths[str(length)] for length in present))
    usual = present[bisect_left(running, (1 - TAIL_SHARE) * running[-1])]
    starts = list(range(1, usual + 1, -(-usual // MOST_SPAN_BARS)))

    def position(length: float) -> float:
        return min((length - 1) / usual, 1)

    bars, peak = _bars(lengths, [*starts, present[-1] + 1], position)
    return Histogram(bars, peak / usual, {str(start): position(start + 0.5) for start in _thinned(starts)})


def _bars(lengths: Counts, edges: list[int], position: Callable[[float], float]) -> tuple[list[Bar], float]:
    """A bar's area shows its count, since bins differ in width. Also returns the greatest count over width."""
    totals = [0] * (len(edges) - 1)
    for length, count in lengths.items():
        totals[bisect_right(edges, int(length)) - 1] += count
    bars = []
    for (low, high), total in zip(pairwise(edges), totals, strict=True):
        if total:
            width = position(high) - position(low)
            bars.append(Bar(low, high - 1, total, position(low), width, total / width))
    peak = max(bar.height for bar in bars)
    return [bar._replace(height=bar.height / peak) for bar in bars], peak


def _thinned(ticks: list[int]) -> list[int]:
    return ticks[:: -(-len(ticks) // MOST_TICKS)]
