"""Account for every document and token of a chunk."""

import numpy as np

from shardsmith.core.counts import Counts, add_up
from shardsmith.core.ragged import Ragged


class Ledger:
    def __init__(self, documents: Ragged) -> None:
        self.documents = documents
        self.lengths = documents.lengths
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
        self.counts = add_up([self.counts, counts])

    def drop(self, reason: str, documents: int = 0, tokens: int = 0) -> None:
        for key, amount in (("dropped", documents), ("tokens_dropped", tokens)):
            if amount:
                self.add({key: {reason: int(amount)}})

    def drop_whole(self, reason: str, documents: np.ndarray) -> None:
        self.drop(reason, len(documents), self.lengths[documents].sum())

    def keep(self, partition: str, documents: np.ndarray) -> None:
        if len(documents):
            by_length = _histogram(self.lengths[documents])
            self.add({"kept": len(documents), "documents": {partition: len(documents)}, "document_lengths": by_length})


def _histogram(lengths: np.ndarray) -> Counts:
    """Four bins to a doubling, each named after its least length: 1, 2, ... 7, 8, 10, 12, 14, 16, 20, ..."""
    histogram: Counts = {}
    for length, count in zip(*(array.tolist() for array in np.unique(lengths, return_counts=True)), strict=True):
        low_bits = max(length.bit_length() - 3, 0)
        name = str(length >> low_bits << low_bits)
        histogram[name] = histogram.get(name, 0) + count
    return histogram
