"""A document to a row, with the tokenizer's own special tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shardsmith.rows.builder import Order, RowBuilder
from shardsmith.rows.packing import Layout, one_to_a_row
from shardsmith.rows.pieces import Pieces

if TYPE_CHECKING:
    from shardsmith.config.objective import Objective
    from shardsmith.store.vocabulary import Vocabulary


class Builder(RowBuilder):
    def __init__(self, objective: Objective, vocabulary: Vocabulary) -> None:
        super().__init__(objective, vocabulary)
        self.prefix, self.suffix = vocabulary.prefix, vocabulary.suffix
        if objective.add_bos:
            bos = self.needed(vocabulary.bos, "a BOS token for `add_bos`", "set objective.add_bos to false")
            self.prefix = self.prefix if bos in self.prefix else [bos, *self.prefix]
        if objective.add_eos:
            self.needed(vocabulary.eos, "an EOS token for `add_eos`", "set objective.add_eos to false")
        self.adds_eos = objective.add_eos and vocabulary.eos not in self.suffix
        special = len(self.prefix) + len(self.suffix) + self.adds_eos
        self.require_length(special + 1)
        self.room = self.length - special

    def lay_out(self, documents: Pieces, ids: np.ndarray, order: Order) -> Layout:
        # `room` leaves a place for EOS, and only the last piece of a document gets one.
        pieces = documents.cut(self.room)
        if self.adds_eos:
            pieces = pieces.close(False)
            pieces.closed[np.searchsorted(pieces.starts, documents.starts + documents.lengths) - 1] = True
        return one_to_a_row(pieces)
