"""Rows of one length, packed with documents, for a model that predicts each next token.

By default a model learns how documents begin and end, so a row never parts BOS from the first token, nor EOS from
the last. There are three ways to mark documents. With `|` between the pieces of `seq_lengths`:

    BOS a b EOS | BOS c EOS    the default
    EOS a b | EOS c EOS        the default where BOS is EOS, or there is none: one separator ends `a b` and starts `c`
    BOS a b EOS | c EOS        `add_bos: true`: BOS starts each row, wherever in a document that is
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.builder import Material, Restored, RowBuilder
from shardsmith.rows.checking import refuse_rows, refuse_values
from shardsmith.rows.packing import RowPlan, avoid_ends, best_fit, concatenate, ending_at, even_cuts, one_to_a_row
from shardsmith.rows.padding import IGNORE
from shardsmith.rows.pieces import Pieces, cuts_at_free_places, last_free_place
from shardsmith.rows.settings import Packing, RowSettings, key, length_key, packing_key

if TYPE_CHECKING:
    from shardsmith.store.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Settings(RowSettings):
    takes_labels = True
    always_pads = True

    length: int = length_key(1024)
    packing: Packing = packing_key("concatenate")  # noqa: RUF009
    add_bos: bool | None = key(
        None, "Left out, BOS stands before each document. `true` puts it before each row instead, and `false` nowhere."
    )


class Builder(RowBuilder):
    ragged_columns = ("seq_lengths",)
    is_causal = True
    closes = True

    def __init__(self, objective: Settings, vocabulary: "Vocabulary") -> None:
        super().__init__(objective, vocabulary)
        self.packing = objective.packing
        self.eos = self.needed(vocabulary.eos, "an EOS token to end documents", "set `tokenizer` to one that has it")
        if objective.add_bos is None:
            self.opener = self.eos if vocabulary.bos is None else vocabulary.bos
        elif objective.add_bos:
            self.prefix = [self.needed(vocabulary.bos, "a BOS token for `add_bos`", "leave objective.add_bos out")]
        self.require_length(2 if objective.add_bos is False else 3)
        self.room = self.length - len(self.prefix)

    @property
    def shares_separator(self) -> bool:
        return self.opener == self.eos

    def added_ids(self) -> tuple[list[int], list[int]]:
        before, after = super().added_ids()
        # A BOS that starts each row does not stand in for the one that a document in the middle of a row brings.
        return [token for token in before if token not in self.prefix or token == self.eos], after

    def lay_out(self, documents: Pieces, material: Material) -> RowPlan:
        documents = documents.marked(opened=self.opener is not None, closed=self.closes)
        if self.packing == "none":
            return one_to_a_row(self.cut(documents, material))
        if self.shares_separator:
            pack = self._fit_sharing if self.packing == "best_fit" else self._concatenate_sharing
            return pack(documents, material)
        if self.packing == "best_fit":
            return best_fit(self.cut(documents, material), self.room)
        # A row would end on BOS after a document that ends 1 early, and begin with EOS after one that ends 1 late.
        documents, is_even = self._arrange(documents, material, [] if self.opener is None else [-1, 1])
        if is_even:
            return concatenate(documents, even_cuts(documents, self.room))
        free = documents.free_places(material.insides)
        return concatenate(documents, list(cuts_at_free_places(free, 0, len(free), self.room)))

    def _arrange(self, documents: Pieces, material: Material, awkward: list[int]) -> tuple[Pieces, bool]:
        """Reorder documents so that none ends at an `awkward` distance, in ids, from where a row is full.

        Also returns whether every row can now end exactly where it is full.
        """
        if material.insides is not None or not awkward:
            return documents, material.insides is None
        documents = avoid_ends(documents, self.room, awkward)
        return documents, not len(ending_at(documents, self.room, awkward))

    def cut(self, documents: Pieces, material: Material) -> Pieces:
        return documents.cut_with_care(self.room, material.insides)

    def _concatenate_sharing(self, documents: Pieces, material: Material) -> RowPlan:
        """A document that ends its row needs a separator of its own there, since the next one's is in the next row."""
        # A document that ends 1 early would leave the next one's separator last in the row, and one that fills the row
        # would have no room for its own.
        documents, is_even = self._arrange(documents.marked(opened=True), material, [-1, 0])
        cuts = even_cuts(documents, self.room) if is_even else self._sharing_cuts(documents, material)
        plan = concatenate(documents, cuts)
        return plan.with_last_closed(plan.pieces.ends_document[plan.lasts])

    def _sharing_cuts(self, documents: Pieces, material: Material) -> list[int]:
        free = documents.free_places(material.insides)
        ends_document = np.zeros(len(free) + 1, bool)
        ends_document[documents.bounds[1:]] = True
        needs_separator = ends_document.data
        cuts, start = [], 0
        while (full := start + self.room) <= len(free):
            start = last_free_place(free, start, full - needs_separator[full])
            cuts.append(start)
        return cuts

    def _fit_sharing(self, documents: Pieces, material: Material) -> RowPlan:
        """A separator would announce a new document, so the rest of a long one can only stand first in a row.

        Best fit would then leave most of those rows half empty, so the long documents are concatenated instead.
        """
        is_long = documents.sizes > self.room
        short = best_fit(documents.take(~is_long).marked(opened=True), self.room - 1).with_last_closed(True)
        return RowPlan.join([short, self._concatenate_sharing(documents.take(is_long), material)])

    def build(self, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        seq_lengths = plan.pieces.sizes.astype(np.int32)
        seq_lengths[plan.firsts] += len(self.prefix)
        return {"input_ids": ids, "seq_lengths": Ragged(seq_lengths, plan.offsets)}

    def with_labels(self, rows: Rows, trained: np.ndarray | None = None) -> Rows:
        """A piece of a conversation may start with EOS. Trained, it would be taken for the end of the piece before."""
        if trained is not None:
            starts, trained = _piece_starts(rows["seq_lengths"]), trained.copy()
            trained[starts] &= rows["input_ids"].values[starts] != self.eos
        return super().with_labels(rows, trained)

    def unpad(self, rows: Rows) -> Rows:
        lengths = rows["seq_lengths"].sums()
        unpadded = {name: rows[name].heads(lengths) for name in ("input_ids", "labels") if name in rows}
        return unpadded | {"seq_lengths": rows["seq_lengths"]}

    def truncate(self, rows: Rows, length: int) -> Rows:
        pieces = rows["seq_lengths"]
        starts = _piece_starts(pieces) - np.repeat(rows["input_ids"].offsets[:-1], pieces.lengths)
        shortened = Ragged(np.minimum(pieces.values, length - starts), pieces.offsets)
        truncated = {name: rows[name].truncate(length) for name in ("input_ids", "labels") if name in rows}
        return truncated | {"seq_lengths": shortened.heads(pieces.count(np.flatnonzero(starts < length)))}

    def labels(self, rows: Rows, isolated: bool) -> Ragged:
        """The label at the start of a piece is predicted from the end of the piece before it."""
        ids, labels = rows["input_ids"], super().labels(rows, isolated).values.copy()
        pieces = rows["seq_lengths"]
        starts = _piece_starts(pieces)[pieces.values > 0]  # rows that stack in a `DataLoader` are filled up with zeros
        if isolated:
            labels[ids.offsets[:-1]] = IGNORE
        if self.shares_separator or (self.opener is not None and not isolated):
            # A shared separator there is what teaches the end of a document, so it counts even under isolation.
            labels[starts[ids.values[starts] != self.opener]] = IGNORE
        elif isolated:
            labels[starts] = IGNORE
        return Ragged(labels, ids.offsets)

    def one_document_to_a_row(self, rows: Rows, seq_lengths: Ragged) -> Rows:
        """A document whose end is taught by the separator of the next one gets a copy of that separator."""
        pieces = super().one_document_to_a_row(rows, seq_lengths)
        labels = pieces["labels"]
        needs_separator = np.append(labels.values[labels.offsets[1:-1]] == self.eos, False)
        return {name: column.append(self.eos, needs_separator) for name, column in pieces.items()}

    def check_stored(self, rows: Rows) -> None:
        super().check_stored(rows)
        pieces = rows["seq_lengths"]
        refuse_values(pieces, pieces.values < 1, "has a piece of length {}")
        refuse_rows(pieces.sums() > self.length, f"has seq_lengths that add up to more than {self.length:,}")

    def check(self, rows: Rows, restored: Restored, text_holds_special: bool) -> None:
        """Special tokens stand at the ends of pieces and nowhere else. Only a full row may stop inside a document."""
        super().check(rows, restored, text_holds_special)
        if text_holds_special or "labels" in rows:
            return
        ids, pieces = restored.ids, rows["seq_lengths"]
        starts = _piece_starts(pieces)
        ends, row_ends = starts + pieces.values - 1, ids.offsets[1:] - 1
        is_eos = ids.values == self.eos
        is_closed = is_eos[ends]
        if self.shares_separator:
            is_closed[:-1] |= is_eos[starts[1:]] & ~np.isin(ends[:-1], row_ends)
        # A row stops an id short to keep EOS with the last token of its document.
        is_full = ids.lengths >= self.length - (self.opener is not None)
        refuse_values(
            ids, ~(is_closed | np.isin(ends, row_ends[is_full])), "has a piece that does not end in EOS", ends
        )
        is_eos[row_ends if self.shares_separator else ends] = False
        if self.shares_separator or self.eos in self.prefix:
            is_eos[starts if self.shares_separator else ids.offsets[:-1]] = False
        refuse_values(ids, is_eos, "has an EOS inside a piece")
        if self.opener not in (None, self.eos, self.vocabulary.unk):
            is_bos = ids.values == self.opener
            is_bos[starts] = False
            refuse_values(ids, is_bos, "has a BOS inside a piece")


def _piece_starts(seq_lengths: Ragged) -> np.ndarray:
    """Where each piece starts among the unpadded ids of all the rows."""
    return np.cumsum(seq_lengths.values, dtype=np.int64) - seq_lengths.values
