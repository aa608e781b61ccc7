"""What every objective does: lay documents out in rows, mask and pad the rows, and undo both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shardsmith.core.counts import Counts
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.packing import Layout, best_fit, concatenate, one_to_a_row
from shardsmith.rows.padding import IGNORE, padded, real_positions
from shardsmith.rows.pieces import Pieces
from shardsmith.store.vocabulary import Vocabulary

if TYPE_CHECKING:
    from shardsmith.config.objective import Objective

Order = Callable[[int], np.ndarray]  # the order in which to take that many things


class Restored(NamedTuple):
    ids: Ragged  # each row as it was before masking: with its special tokens, without padding
    hidden: np.ndarray  # for each of `ids.values`, whether the labels ask for it


def builder_for(objective: Objective, vocabulary: Vocabulary) -> RowBuilder:
    """The objective's pure functions. Raises `UserError` if the tokenizer cannot serve it."""
    return import_module(f"shardsmith.rows.objectives.{objective.name}").Builder(objective, vocabulary)


class RowBuilder:
    """An objective sets `prefix`, `suffix` and `room`, and overrides the steps in which it differs.

    No method touches a file or changes its arguments. The workflow, the loader, `verify` and `inspect` all use them.
    """

    prefix: Sequence[int] = ()  # ids that open every row...
    suffix: Sequence[int] = ()  # ...and close it
    room: int  # how many ids fit between them, before masking

    def __init__(self, objective: Objective, vocabulary: Vocabulary) -> None:
        self.objective = objective
        self.vocabulary = vocabulary
        self.length = objective.length or 2**31 - 1  # the most that an Arrow list holds
        self.pads = objective.pad  # whether every stored row has `length` ids

    @property
    def longest_document(self) -> int:
        """A longer one overflows."""
        return self.room

    def lay_out(self, documents: Pieces, ids: np.ndarray, order: Order) -> Layout:
        """Cut and pack documents, given in order. In a packed row, EOS stands between one and the next."""
        if self.objective.packing == "concatenate":
            stream = documents.take(order(len(documents))).close()
            stream.closed[-1:] = False
            return concatenate(stream, self.room)
        pieces = self.cut(documents, ids)
        if self.objective.packing == "best_fit":
            # The last piece of a row needs no EOS, which is as if the row had room for one more.
            layout = best_fit(pieces.take(order(len(pieces))).close(), self.room + 1)
            layout.pieces.closed[layout.offsets[1:] - 1] = False
            return layout
        return one_to_a_row(pieces)

    def cut(self, documents: Pieces, ids: np.ndarray) -> Pieces:
        return documents.cut(self.room)

    def maskable(self, bodies: Ragged) -> np.ndarray:
        """Which rows can be given a label. The others are dropped."""
        return np.ones(len(bodies), bool)

    def build(self, bodies: Ragged, layout: Layout, rng: np.random.Generator) -> Rows:
        """Unpadded rows, from the ids that `layout` gathered."""
        return self.mask(bodies.wrap(self.prefix, self.suffix), rng)

    def mask(self, ids: Ragged, rng: np.random.Generator) -> Rows:
        """Mask rows that already have their special tokens, such as those that `restore` gives."""
        return {"input_ids": ids}

    def tally(self, rows: Rows) -> Counts:
        """What masking did to these unpadded rows, in the terms of the meta file."""
        return {}

    def pad(self, rows: Rows) -> Rows:
        """Unpadded rows as they are stored."""
        if not self.pads:
            return rows
        real = real_positions(rows["input_ids"].lengths, self.length)
        matrices = {"input_ids": padded(rows["input_ids"], real, self.vocabulary.filler)}
        if "labels" in rows:
            matrices["labels"] = padded(rows["labels"], self.label_positions(rows["labels"], real), IGNORE)
        if self.objective.pad:
            matrices["attention_mask"] = real.view(np.int8)
        return rows | {name: Ragged.from_matrix(matrix) for name, matrix in matrices.items()}

    def label_positions(self, labels: Ragged, input_positions: np.ndarray) -> np.ndarray:
        """Where the labels go in a padded row."""
        return input_positions

    def unpad(self, rows: Rows) -> Rows:
        """Stored rows without their padding, which is found by position, and without the columns that came with it."""
        if "attention_mask" not in rows:
            return rows
        lengths = rows["attention_mask"].sums()
        return {name: rows[name].heads(lengths) for name in ("input_ids", "labels") if name in rows}

    def restore(self, rows: Rows) -> Restored:
        """Undo the padding and masks of stored rows. Raises `ValueError` if labels and inputs do not match."""
        ids = self.unpad(rows)["input_ids"]
        return Restored(ids, np.zeros(len(ids.values), bool))

    def truncate(self, rows: Rows, length: int) -> Rows:
        """Cut unpadded rows to `length` inputs. Each keeps the special tokens that close it."""
        return {name: column.truncate(length, keep_last=len(self.suffix)) for name, column in rows.items()}

    def needed(self, token: int | None, what: str, cure: str) -> int:
        if token is None:
            raise UserError(f"The `{self.objective.name}` objective needs {what}, and the tokenizer has none: {cure}.")
        return token

    def require_length(self, least: int) -> None:
        if self.length < least:
            raise UserError(
                f"objective.length is {self.length}, which leaves too little room for text beside the special tokens "
                f"of a `{self.objective.name}` row: raise it to at least {least}."
            )
