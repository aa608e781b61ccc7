"""Check that rows are ones that their objective could have made. No file is touched here."""

import numpy as np

from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Rows
from shardsmith.rows.builder import RowBuilder
from shardsmith.rows.checking import BadRow, refuse_rows, refuse_values
from shardsmith.rows.packing import one_to_a_row
from shardsmith.rows.padding import IGNORE
from shardsmith.rows.pieces import Pieces
from shardsmith.store.shards import to_record_batch


class Structure:
    """Makes the checks that all objectives share, and leaves the others to the builder.

    `labelled` says that the data set holds conversations, so that every shard has a `labels` column.
    """

    def __init__(self, builder: RowBuilder, text_holds_special: bool, labelled: bool = False) -> None:
        self.builder, self.vocabulary = builder, builder.vocabulary
        self.text_holds_special = text_holds_special
        self.example = self._example_row(labelled)
        self.schema = to_record_batch(self.example).schema

    def _example_row(self, labelled: bool) -> Rows:
        """One ordinary token as a stored row, which shows the objective's columns, types and padded widths."""
        builder, rng = self.builder, np.random.default_rng(0)
        ids = np.array([IdSet(self.vocabulary.special, self.vocabulary.size).table.argmin()], self.vocabulary.id_type)
        plan = one_to_a_row(Pieces.of_documents(starts=np.array([0]), lengths=np.array([1]), numbers=np.array([0])))
        rows = builder.build(builder.gather(plan, ids), plan, rng)
        return builder.pad(builder.with_labels(rows) if labelled else rows)

    def check(self, rows: Rows, first_row: int = 0) -> Rows:
        """Returns the rows without their padding, or raises `ValueError`. Each step relies on those before it."""
        try:
            self._check_lengths(rows)
            self.builder.check_stored(rows)
            self._check_ids(rows)
            unpadded = self._unpad(rows)
            self.builder.check(unpadded, self.builder.restore(unpadded), self.text_holds_special)
        except BadRow as bad:
            raise ValueError(f"row {first_row + bad.row:,} {bad.problem}") from None
        return unpadded

    def _check_lengths(self, rows: Rows) -> None:
        length = self.builder.length
        refuse_rows(rows["input_ids"].lengths > length, f"has more than {length:,} ids")
        for name, column in rows.items():
            refuse_rows(column.lengths == 0, f"has no {name}")
            if self.builder.pads and name not in self.builder.ragged_columns:
                width = len(self.example[name].values)
                refuse_rows(column.lengths != width, f"has {name} that are not padded to {width:,}")
        if mask := rows.get("attention_mask"):
            refuse_values(mask, (mask.values < 0) | (mask.values > 1), "has {} in its attention_mask")
            refuse_rows(mask.sums() == 0, "is nothing but padding")

    def _check_ids(self, rows: Rows) -> None:
        size = self.vocabulary.size
        for name in ("input_ids", "labels"):
            if column := rows.get(name):
                bad = (column.values < 0) | (column.values >= size)
                if name == "labels":
                    bad &= column.values != IGNORE
                refuse_values(column, bad, f"has the id {{}} in {name}, out of range for a vocabulary of {size:,}")

    def _unpad(self, rows: Rows) -> Rows:
        unpadded = self.builder.unpad(rows)
        if self.builder.pads:
            for name, column in self.builder.pad(unpadded).items():
                refuse_values(column, column.values != rows[name].values, f"has wrong padding in {name}")
        return unpadded
