"""How many input ids each document puts in rows. The rows are really made, so it holds for any objective."""

import numpy as np

from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.builder import RowBuilder
from shardsmith.rows.documents import Documents
from shardsmith.rows.maker import RowMaker
from shardsmith.rows.packing import RowPlan


class Measurer(RowMaker):
    """With `as_stream`, a row counts as the token-stream exports hold it: with exactly one EOS."""

    def __init__(self, documents: Documents, builder: RowBuilder, as_stream: bool) -> None:
        super().__init__(documents, builder)
        self.separator = builder.vocabulary.eos if as_stream else None
        self.tokens = np.zeros(len(documents))  # 0 for a document that the objective drops
        self.pieces = 0

    def measure(self, members: np.ndarray) -> None:
        # The config's `seed` must move no document in or out of a mixture, so these rows have one of their own.
        for _ in self.blocks("train", members, np.random.default_rng(0)):
            pass

    def _finish(self, partition: str, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        """The documents of a row share its ids in proportion to the room that they take."""
        rows = self.builder.build(ids, plan, rng)
        inputs = rows["input_ids"]
        lengths = inputs.lengths
        if self.separator is not None:
            lengths = self.builder.without_eos(inputs, self.separator).lengths + 1
        room = Ragged(plan.pieces.sizes, plan.offsets)
        np.add.at(self.tokens, plan.pieces.owners, room.values * np.repeat(lengths / room.sums(), room.lengths))
        self.pieces += len(plan.pieces)
        return rows
