"""Join and divide streams of row blocks. No file is touched here."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from shardsmith.core.ragged import Ragged, Rows

Weigh = Callable[[Rows], np.ndarray]  # gives a weight to each row of a block


def by_tokens(block: Rows) -> np.ndarray:
    return block["input_ids"].lengths


def by_rows(block: Rows) -> np.ndarray:
    return np.ones(len(block["input_ids"]), np.int64)


def by_bytes(block: Rows) -> np.ndarray:
    return np.sum([column.lengths * column.values.itemsize + column.offsets.itemsize for column in block.values()], 0)


def join(blocks: Iterable[Rows]) -> Rows:
    blocks = list(blocks)
    return {name: Ragged.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def take(block: Rows, rows: np.ndarray) -> Rows:
    return {name: column.take(rows) for name, column in block.items()}


def runs(block: Rows, numbers: np.ndarray) -> Iterator[tuple[int, Rows]]:
    """Given a number for each row, cut the block wherever the number changes."""
    cuts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(numbers)]):
        yield int(numbers[start]), {name: column.slice(start, stop) for name, column in block.items()}


def divide(blocks: Iterable[Rows], size: int, weigh: Weigh) -> Iterator[Iterator[Rows]]:
    """Parts that weigh `size`, to within a row. None is empty. Use each part up before asking for the next."""

    def numbered() -> Iterator[tuple[int, Rows]]:
        before = 0
        for block in blocks:
            weights = weigh(block)
            ends = before + np.cumsum(weights)
            yield from runs(block, (ends - weights) // size)
            before = ends[-1]

    return (map(itemgetter(1), part) for _, part in groupby(numbered(), itemgetter(0)))
