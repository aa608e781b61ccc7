"""Sheets: the MinHash signatures of consecutive documents, and the sorted entries by which buckets find them.

Every bucket reads a little of every sheet, so both are stored in rows that can be read and checked one by one.
"""

from pathlib import Path

import numpy as np

from shardsmith.store.tables import Table, with_row_checks, write_table

PAGE_ENTRIES = 512


def write_sheet(path: Path, signatures: np.ndarray, entries: np.ndarray) -> None:
    pages = np.pad(entries, (0, -len(entries) % PAGE_ENTRIES)).reshape(-1, PAGE_ENTRIES)
    columns = {"signatures": with_row_checks(signatures.view(np.uint64)), "pages": with_row_checks(pages)}
    write_table(path, columns | {"first_entries": pages[:, 0]}, len(entries))


class Sheet:
    def __init__(self, path: Path, first: int) -> None:
        self.first = first  # the position in the corpus of row 0
        self._table = Table(path)

    def entries(self, low: int, high: int) -> np.ndarray:
        """Those from `low` to `high`, both included, in order."""
        firsts, least, most = self._table.array("first_entries"), np.uint64(low), np.uint64(high)
        start, stop = max(int(firsts.searchsorted(least)) - 1, 0), firsts.searchsorted(most, "right")
        entries = self._table.rows("pages", np.arange(start, stop)).ravel()
        entries = entries[: self._table.facts(int) - start * PAGE_ENTRIES]
        return entries[entries.searchsorted(least) : entries.searchsorted(most, "right")]

    def signatures(self, rows: np.ndarray) -> np.ndarray:
        return self._table.rows("signatures", rows).view(np.uint8)
