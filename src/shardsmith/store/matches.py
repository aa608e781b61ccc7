"""Which documents are copies of which. A document is named by its position in the whole corpus.

A table keeps its copies in windows of positions, so that all the tables can be merged one window at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.store.tables import Table, write_table

WINDOW = 2**21
UNMATCHED = np.iinfo(np.int64).max


class Matches(NamedTuple):
    copies: np.ndarray
    originals: np.ndarray
    percents: np.ndarray  # how alike the two are


def write_matches(path: Path, found: Iterable[Matches]) -> None:
    copies: dict[int, list[np.ndarray]] = {}
    partners: dict[int, list[np.ndarray]] = {}
    for matches in found:
        windows, rows = np.divmod(matches.copies, WINDOW)
        for window in np.flatnonzero(np.bincount(windows)).tolist():
            inside = windows == window
            copies.setdefault(window, []).append(rows[inside].astype(np.uint32))
            partners.setdefault(window, []).append(matches.originals[inside] << 8 | matches.percents[inside])
    columns, in_use = {}, sorted(copies)
    for window in in_use:
        columns[f"copies.{window}"] = np.concatenate(copies.pop(window))
        columns[f"partners.{window}"] = np.concatenate(partners.pop(window))
    write_table(path, columns, in_use)


def read_matches(paths: Sequence[Path]) -> Iterator[Matches]:
    """Each copy once, in order, with the first of its originals."""
    tables = [Table(path) for path in paths]
    for window in sorted({window for table in tables for window in table.facts(list[int])}):
        partners = np.full(WINDOW, UNMATCHED)
        for table in tables:
            if f"copies.{window}" in table:
                np.minimum.at(partners, table.array(f"copies.{window}"), table.array(f"partners.{window}"))
        rows = np.flatnonzero(partners != UNMATCHED)
        yield Matches(rows + window * WINDOW, partners[rows] >> 8, partners[rows] & 0xFF)
