"""From a chunk's documents to shuffled, masked rows, a block at a time. No file is touched here."""

from collections.abc import Iterator

import numpy as np

from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.builder import Order, RowBuilder
from shardsmith.rows.ledger import Ledger
from shardsmith.rows.packing import Layout
from shardsmith.rows.pieces import Pieces

BLOCK_IDS = 2**18  # bounds the memory of a step, and keeps its temporaries in the processor's cache
ROW_COST = 8  # a row's offsets and counts weigh about as much as this many ids


class RowMaker:
    """Makes the rows of each partition in turn, and keeps the chunk's accounts in `ledger`."""

    def __init__(self, documents: Ragged, builder: RowBuilder) -> None:
        self.documents = documents
        self.builder = builder
        self.ledger = Ledger(documents)
        self.sizes: dict[str, dict[str, int]] = {}  # the `rows` and `tokens` of each partition, once it is made
        vocabulary = builder.vocabulary
        # GPT-2 has nothing unknown, and names its EOS as the unknown token.
        self.unknown = IdSet({vocabulary.unk} - {None, vocabulary.eos}, vocabulary.size)  # type: ignore[arg-type]

    def blocks(
        self, partition: str, members: np.ndarray, rng: np.random.Generator, shuffle: bool = True
    ) -> Iterator[Rows]:
        """The rows, as they are stored, of the documents with these numbers."""
        builder, ids = self.builder, self.documents.values
        members = self._filter(members)
        order: Order = rng.permutation if shuffle else np.arange
        layout = builder.lay_out(self._truncate(members), ids, order)
        size = self.sizes[partition] = {"rows": 0, "tokens": 0}
        unmaskable = []
        for block in self._divide(layout, order(len(layout))):
            bodies = block.gather(ids, builder.vocabulary.eos)
            maskable = builder.maskable(bodies)
            if not maskable.all():
                unmaskable.append(block.take(np.flatnonzero(~maskable)).pieces)
                if not maskable.any():
                    continue
                block, bodies = block.take(np.flatnonzero(maskable)), bodies.take(np.flatnonzero(maskable))
            rows = builder.build(bodies, block, rng)
            stored = builder.pad(rows)
            real = len(rows["input_ids"].values)
            size["rows"] += len(block)
            size["tokens"] += real
            tokens = {
                "kept": int(block.pieces.lengths.sum()),
                "unknown": int(np.count_nonzero(self.unknown.holds(bodies.values))),
                "padding": len(stored["input_ids"].values) - real,
            }
            self.ledger.add({"tokens": tokens})
            self.ledger.add(builder.tally(rows))
            yield stored
        self.ledger.keep(partition, self._drop_unmaskable(members, unmaskable))

    def _filter(self, members: np.ndarray) -> np.ndarray:
        """A document that fails several tests is counted under the first."""
        objective, lengths = self.builder.objective, self.ledger.lengths
        failures = {"no_tokens": lengths == 0, "min_tokens": lengths < objective.min_tokens}
        if objective.max_unknown < 1:
            unknown = self.documents.count(np.flatnonzero(self.unknown.holds(self.documents.values)))
            failures["max_unknown"] = unknown / np.maximum(lengths, 1) > objective.max_unknown
        if objective.overflow == "drop":
            failures["overflow"] = lengths > self.builder.longest_document
        for reason, failed in failures.items():
            if failed.any():
                self.ledger.drop_whole(reason, members[failed[members]])
                members = members[~failed[members]]
        return members

    def _kept_lengths(self, members: np.ndarray) -> np.ndarray:
        lengths = self.ledger.lengths[members]
        truncates = self.builder.objective.overflow == "truncate"
        return np.minimum(lengths, self.builder.longest_document) if truncates else lengths

    def _truncate(self, members: np.ndarray) -> Pieces:
        lengths = self._kept_lengths(members)
        self.ledger.drop("truncated", tokens=self.ledger.lengths[members].sum() - lengths.sum())
        return Pieces(self.documents.offsets[members], lengths, np.zeros(len(members), bool))

    def _divide(self, layout: Layout, rows: np.ndarray) -> Iterator[Layout]:
        if not len(layout):
            return
        mean_row = self.builder.length if self.builder.pads else layout.pieces.sizes.sum() / len(layout)
        step = max(int(BLOCK_IDS / (mean_row + ROW_COST)), 1)
        for start in range(0, len(rows), step):
            yield layout.take(rows[start : start + step])

    def _drop_unmaskable(self, members: np.ndarray, unmaskable: list[Pieces]) -> np.ndarray:
        """Account for the rows that could get no label, and return the members that still reached a row."""
        if not unmaskable:
            return members
        starts = np.concatenate([pieces.starts for pieces in unmaskable])
        lengths = np.concatenate([pieces.lengths for pieces in unmaskable])
        owners = np.searchsorted(self.documents.offsets[members], starts, "right") - 1
        gone = np.bincount(owners, lengths, len(members)) == self._kept_lengths(members)
        self.ledger.drop("unmaskable", gone.sum(), lengths.sum())
        return members[~gone]
