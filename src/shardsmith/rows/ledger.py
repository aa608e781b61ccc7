"""Account for every document and token of a chunk."""

import numpy as np

from shardsmith.core.counts import Counts
from shardsmith.core.ragged import Ragged


class Ledger:
    """A document counts once, however often it is repeated, so what was read is what was kept or dropped."""

    def __init__(self, documents: Ragged) -> None:
        self.lengths = documents.lengths
        # What became of each document, as a place in `fate_names`: a partition, or the reason why it was dropped.
        self.fates = np.zeros(len(documents), np.uint16)
        self.fate_names = [""]
        self.counts: Counts = {
            "kept": 0,
            "dropped": {},
            "documents": {},
            "tokens": {"read": len(documents.values), "kept": 0, "unknown": 0, "masked": 0, "padding": 0},
            "tokens_dropped": {},
            "document_lengths": {},
            "span_lengths": {},
        }

    def add(self, counts: Counts) -> None:
        _add_to(self.counts, counts)

    def drop_tokens(self, reason: str, tokens: int) -> None:
        if tokens:
            self.add({"tokens_dropped": {reason: int(tokens)}})

    def drop_whole(self, reason: str, documents: np.ndarray) -> None:
        if len(documents):
            self._settle(reason, documents)
            self.add({"dropped": {reason: len(documents)}})
            self.drop_tokens(reason, self.lengths[documents].sum())

    def keep(self, partition: str, documents: np.ndarray, tokens: int) -> None:
        """`tokens` is how many of their tokens are in rows."""
        if len(documents):
            self._settle(partition, documents)
            self.add({"kept": len(documents), "documents": {partition: len(documents)}})
            self.add({"tokens": {"kept": int(tokens)}, "document_lengths": _histogram(self.lengths[documents])})

    def repeat(self, documents: int, tokens: int) -> None:
        """Count the copies beyond the first."""
        if documents:
            self.add({"repeated": int(documents), "tokens": {"repeated": int(tokens)}})

    def _settle(self, fate: str, documents: np.ndarray) -> None:
        if fate not in self.fate_names:
            self.fate_names.append(fate)
        self.fates[documents] = self.fate_names.index(fate)


def _add_to(total: Counts, counts: Counts) -> None:
    for name, value in counts.items():
        if isinstance(value, dict):
            _add_to(total.setdefault(name, {}), value)
        else:
            total[name] = total.get(name, 0) + value


def _histogram(lengths: np.ndarray) -> Counts:
    """Four bins to a doubling, each named after its least length: 1, 2, ... 7, 8, 10, 12, 14, 16, 20, ..."""
    distinct, counts = np.unique(lengths, return_counts=True)
    low_bits = np.maximum(np.frexp(distinct)[1] - 3, 0)
    bins, firsts = np.unique(distinct >> low_bits << low_bits, return_index=True)
    return dict(zip(map(str, bins.tolist()), np.add.reduceat(counts, firsts).tolist(), strict=True))
