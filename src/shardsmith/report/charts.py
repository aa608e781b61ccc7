"""Lay out histograms. Every position is a fraction of the chart, so that it fits any width."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from shardsmith.counts import Counts

MOST_TICKS = 8
MOST_SPAN_BARS = 24


class Bar(NamedTuple):
    lengths: str  # one length, or a range
    total: int
    height: float
    is_past_mark: bool


class Histogram(NamedTuple):
    bars: list[Bar]
    ticks: dict[int, float]  # the position of each labelled length
    mark: float | None  # the position of the line, if there is one


def document_histogram(lengths: Counts, longest: int | None) -> Histogram:
    """In the meta file's bins, four to a doubling. The line stands after `longest`, the most that fits in a row."""
    present = [int(length) for length in lengths]
    least, most = min(*present, longest or present[0]), max(*present, longest or 0)
    edges = [1 << least.bit_length() - 1]
    while edges[-1] <= most:
        edges.append(edges[-1] + (1 << max(edges[-1].bit_length() - 3, 0)))
    return _histogram(lengths, edges, [edge for edge in edges[:-1] if edge.bit_count() == 1], longest)


def span_histogram(lengths: Counts) -> Histogram:
    most = max(map(int, lengths))
    step = -(-most // MOST_SPAN_BARS)
    edges = list(range(1, most + step + 1, step))
    return _histogram(lengths, edges, edges[:-1], None)


def _histogram(lengths: Counts, edges: list[int], labelled: list[int], longest: int | None) -> Histogram:
    totals = [0] * (len(edges) - 1)
    for length, count in lengths.items():
        totals[bisect_right(edges, int(length)) - 1] += count

    def position(length: float) -> float:
        index = min(bisect_right(edges, length), len(totals)) - 1
        return (index + (length - edges[index]) / (edges[index + 1] - edges[index])) / len(totals)

    bars = [
        Bar(_range(low, high - 1), total, total / max(totals), longest is not None and low > longest)
        for (low, high), total in zip(pairwise(edges), totals, strict=True)
    ]
    ticks = {length: position(length + 0.5) for length in labelled[:: -(-len(labelled) // MOST_TICKS)]}
    return Histogram(bars, ticks, position(longest + 1) if longest else None)


def _range(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,}–{most:,}"
