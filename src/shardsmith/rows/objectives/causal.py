"""Rows of one length, packed with documents that each end in EOS."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.builder import Order, RowBuilder
from shardsmith.rows.packing import Layout, best_fit, concatenate, one_to_a_row
from shardsmith.rows.pieces import Pieces

if TYPE_CHECKING:
    from shardsmith.config.objective import Objective
    from shardsmith.store.vocabulary import Vocabulary


class Builder(RowBuilder):
    def __init__(self, objective: Objective, vocabulary: Vocabulary) -> None:
        super().__init__(objective, vocabulary)
        self.needed(vocabulary.eos, "an EOS token to end documents", "set `tokenizer` to one that has it")
        if objective.add_bos or (objective.add_bos is None and vocabulary.bos is not None):
            self.prefix = [self.needed(vocabulary.bos, "a BOS token for `add_bos`", "set objective.add_bos to false")]
        self.require_length(len(self.prefix) + 2)
        self.room = self.length - len(self.prefix)
        self.pads = True

    @property
    def longest_document(self) -> int:
        return self.room - 1

    def lay_out(self, documents: Pieces, ids: np.ndarray, order: Order) -> Layout:
        documents = documents.take(order(len(documents))).close()
        if self.objective.packing == "concatenate":
            return concatenate(documents, self.room)
        pieces = documents.cut(self.room)
        return best_fit(pieces, self.room) if self.objective.packing == "best_fit" else one_to_a_row(pieces)

    def build(self, bodies: Ragged, layout: Layout, rng: np.random.Generator) -> Rows:
        seq_lengths = layout.pieces.sizes.astype(np.int32)
        seq_lengths[layout.offsets[:-1]] += len(self.prefix)
        return super().build(bodies, layout, rng) | {"seq_lengths": Ragged(seq_lengths, layout.offsets)}

    def unpad(self, rows: Rows) -> Rows:
        return {"input_ids": rows["input_ids"].heads(rows["seq_lengths"].sums()), "seq_lengths": rows["seq_lengths"]}

    def truncate(self, rows: Rows, length: int) -> Rows:
        pieces = rows["seq_lengths"]
        starts = np.cumsum(pieces.values) - pieces.values - np.repeat(rows["input_ids"].offsets[:-1], pieces.lengths)
        shortened = Ragged(np.minimum(pieces.values, length - starts), pieces.offsets)
        return {
            "input_ids": rows["input_ids"].truncate(length),
            "seq_lengths": shortened.heads(pieces.count(np.flatnonzero(starts < length))),
        }
