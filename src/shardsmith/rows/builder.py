"""What every objective does: lay documents out in rows, mask and pad the rows, undo both, and check them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from shardsmith.core.counts import Counts
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.checking import refuse_rows, refuse_values
from shardsmith.rows.packing import RowPlan, avoid_ends, best_fit, concatenate, even_cuts, one_to_a_row
from shardsmith.rows.padding import IGNORE, padded, real_positions
from shardsmith.rows.pieces import Pieces
from shardsmith.rows.settings import Packing, RowSettings

if TYPE_CHECKING:
    from shardsmith.store.vocabulary import Vocabulary


class Material(NamedTuple):
    """What an objective may consult as it cuts and packs."""

    ids: np.ndarray  # the chunk's
    insides: np.ndarray | None  # for each id, whether a cut just before it would divide a stretch that must stay whole
    rng: np.random.Generator


class Restored(NamedTuple):
    ids: Ragged  # each row as it was before masking: with its special tokens, without padding
    hidden: np.ndarray  # for each of `ids.values`, whether masking hid it


def objective_module(name: str) -> ModuleType:
    return import_module(f"shardsmith.rows.objectives.{name}")


def settings_of(objective: Any) -> RowSettings:
    """`objective` is the config's section, or a mapping of its keys. Keys that it does not read are left out."""
    name = objective["name"] if isinstance(objective, Mapping) else objective.name
    return msgspec.convert(objective, objective_module(name).Settings, from_attributes=True)


def builder_for(objective: Any, vocabulary: Vocabulary) -> RowBuilder:
    """The objective's pure functions. Raises `UserError`, with the cure, if the tokenizer cannot serve it."""
    settings = settings_of(objective)
    return objective_module(settings.name).Builder(settings, vocabulary)


class RowBuilder:
    """An objective sets `prefix`, `suffix` and `room`, and overrides the steps in which it differs.

    No method touches a file or changes its arguments. The workflow, the loader, `verify` and `inspect` all use them.
    """

    legend: ClassVar[dict[str, str]] = {}  # the meaning of each kind of text that `marks` finds
    ragged_columns: ClassVar[tuple[str, ...]] = ()  # those that are never padded
    can_isolate: ClassVar[bool] = True  # whether the loader can keep a packed row's documents from seeing each other
    is_causal: ClassVar[bool] = False  # whether a model sees only the ids before each; the loader then isolates unasked

    prefix: Sequence[int] = ()  # ids that open every row...
    suffix: Sequence[int] = ()  # ...and close it
    room: int  # how many ids fit between them, before masking
    opener: int | None = None  # in place of a prefix, the id that stands before each document
    closes = False  # whether EOS follows each document, even one that has a row to itself
    packing: Packing = "none"

    def __init__(self, objective: RowSettings, vocabulary: Vocabulary) -> None:
        self.objective = objective
        self.vocabulary = vocabulary
        self.length = objective.length or 2**31 - 1  # the most that an Arrow list holds
        self.pads = objective.pad or objective.always_pads  # whether every stored row has `length` ids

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

    def for_conversations(self) -> Self:
        """A builder that adds no special token, and cuts no document that fits in a row."""
        if not self.objective.takes_labels:
            raise UserError(f"`{self.objective.name}` rows cannot hold conversations: take `tokens` or `causal`.")
        bare = copy(self)
        bare.prefix, bare.suffix, bare.opener, bare.closes, bare.room = (), (), None, False, self.length
        bare.packing = "none" if self.packing == "none" else "best_fit"
        return bare

    # Making rows

    @property
    def longest_document(self) -> int:
        """A longer one overflows."""
        return self.room - (self.opener is not None) - self.closes

    def added_ids(self) -> tuple[list[int], list[int]]:
        """The ids that go before and after a document. One that brings them along does not get them twice."""
        eos = [] if self.vocabulary.eos is None else [self.vocabulary.eos]
        opener = [] if self.opener is None else [self.opener]
        is_packed = self.packing != "none"
        # In a packed row, the EOS of one document also stands before the next.
        before = [*self.prefix, *opener, *(eos if is_packed else [])]
        after = [*(eos if self.closes or is_packed else []), *self.suffix]
        return list(dict.fromkeys(before)), list(dict.fromkeys(after))

    def lay_out(self, documents: Pieces, material: Material) -> RowPlan:
        """Cut and pack documents, given in order. In a packed row, EOS stands between one and the next."""
        if self.packing == "concatenate":
            # The row's suffix takes the place of an EOS at its very end, so no document should end there.
            documents = avoid_ends(documents.marked(closed=True), self.room, [0]).separated()
            return self.without_last_eos(concatenate(documents, even_cuts(documents, self.room)))
        pieces = self.cut(documents, material)
        return self.fit(pieces, self.room) if self.packing == "best_fit" else one_to_a_row(pieces)

    def cut(self, documents: Pieces, material: Material) -> Pieces:
        if material.insides is None:
            return documents.cut(self.room)
        return documents.cut_with_care(self.room, material.insides)

    def fit(self, pieces: Pieces, room: int) -> RowPlan:
        """The last piece of a row needs no EOS, which is as if the row had room for one more."""
        return best_fit(pieces.marked(closed=True), room + 1).with_last_closed(False)

    def without_last_eos(self, plan: RowPlan) -> RowPlan:
        """Take off each EOS that would stand right before the same id in the row's suffix."""
        if list(self.suffix[:1]) != [self.vocabulary.eos]:
            return plan
        plan = plan.with_last_closed(False)
        return plan if plan.pieces.sizes.all() else plan.keep_pieces(plan.pieces.sizes > 0)

    def without_doubles(self, plan: RowPlan, rows: Ragged) -> RowPlan | None:
        """If the text of a gathered row begins with its prefix or ends with its suffix, a plan that leaves that out."""
        at_start = at_end = np.zeros(len(rows), bool)
        if self.prefix:
            at_start = rows.values[rows.offsets[:-1] + len(self.prefix)] == self.prefix[-1]
        if self.suffix:
            at_end = rows.values[rows.offsets[1:] - len(self.suffix) - 1] == self.suffix[0]
        if not (at_start.any() or at_end.any()):
            return None
        starts, lengths = plan.pieces.starts.copy(), plan.pieces.lengths.copy()
        firsts = plan.firsts[at_start & (lengths[plan.firsts] > 1)]
        starts[firsts] += 1
        lengths[firsts] -= 1
        lengths[plan.lasts[at_end & (lengths[plan.lasts] > 1) & ~plan.pieces.closed[plan.lasts]]] -= 1
        return replace(plan, pieces=replace(plan.pieces, starts=starts, lengths=lengths))

    def gather(self, plan: RowPlan, ids: np.ndarray) -> Ragged:
        """Copy each row out of the chunk's ids, with its special tokens."""
        pieces, before, after = plan.pieces, len(self.prefix), len(self.suffix)
        # A piece is copied along with as many neighbouring ids as it gets special tokens, which then replace them.
        starts, sizes, firsts, lasts = pieces.starts - pieces.opened, pieces.sizes, plan.firsts, plan.lasts
        starts[firsts] -= before
        sizes[firsts] += before
        sizes[lasts] += after
        copied = Ragged.from_ranges(ids, starts, sizes)
        rows = Ragged(copied.values, copied.offsets[plan.offsets])
        if pieces.opened.any():
            rows.values[copied.offsets[:-1][pieces.opened]] = self.opener
        if pieces.closed.any():
            stops = copied.offsets[1:].copy()
            stops[lasts] -= after
            rows.values[stops[pieces.closed] - 1] = self.vocabulary.eos
        for positions, token in self._wrapping(rows):
            rows.values[positions] = token
        return rows

    def _wrapping(self, rows: Ragged) -> list[tuple[np.ndarray, int]]:
        """Each id of the prefix and the suffix, with its position in every row."""
        ends = ((rows.offsets[:-1], self.prefix), (rows.offsets[1:] - len(self.suffix), self.suffix))
        return [(firsts + step, token) for firsts, tokens in ends for step, token in enumerate(tokens)]

    def maskable(self, ids: Ragged) -> np.ndarray:
        """Which rows can be given a label. The others are dropped."""
        return np.ones(len(ids), bool)

    def build(self, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        """The unpadded columns of the rows that `gather` gave."""
        return {"input_ids": ids}

    def with_labels(self, rows: Rows, trained: np.ndarray | None = None) -> Rows:
        """Add a column that holds each input id that is `trained`, which by default all are."""
        ids = rows["input_ids"]
        labels = ids.values.astype(self.vocabulary.label_type)
        if trained is not None:
            labels[~trained] = IGNORE
        return rows | {"labels": Ragged(labels, ids.offsets)}

    def tally(self, rows: Rows) -> Counts:
        """What the labels of these unpadded rows add to the meta file's counts."""
        if "labels" not in rows:
            return {}
        labelled = int(np.count_nonzero(rows["labels"].values != IGNORE))
        return {"tokens": {"masked" if self.objective.masks else "trained": labelled}}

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

    # Reading rows

    def unpad(self, rows: Rows) -> Rows:
        """Stored rows without their padding, which is found by position, and without the columns that came with it."""
        if "attention_mask" not in rows:
            return rows
        lengths = rows["attention_mask"].sums()
        return {name: rows[name].heads(lengths) for name in ("input_ids", "labels") if name in rows}

    def without_eos(self, ids: Ragged, eos: int) -> Ragged:
        """Unpadded rows with no EOS around their text, so that a token stream can give each exactly one."""
        if self.closes and self.suffix:  # it then stands before the suffix, as in `[CLS] text </s> [SEP]`
            places = ids.offsets[1:] - len(self.suffix) - 1
            is_closed = ids.values[places] == eos
            ids = Ragged.from_lengths(np.delete(ids.values, places[is_closed]), ids.lengths - is_closed)
        return ids.strip(eos)  # both ends, since GPT-2's BOS is its EOS too

    def restore(self, rows: Rows) -> Restored:
        """Undo the padding and masks of stored rows. Raises `ValueError` if labels and inputs do not match."""
        ids = self.unpad(rows)["input_ids"]
        return Restored(ids, np.zeros(len(ids.values), bool))

    def remask(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Stored rows with fresh masks, if the objective has any."""
        return rows

    def truncate(self, rows: Rows, length: int) -> Rows:
        """Cut unpadded rows to `length` inputs. Each keeps the special tokens that close it."""
        return {name: column.truncate(length, keep_last=len(self.suffix)) for name, column in rows.items()}

    def labels(self, rows: Rows, isolated: bool) -> Ragged:
        """What a model is to predict from unpadded rows, given whether the documents of a row are kept apart.

        Without stored labels it is the inputs themselves, which a causal model shifts by one.
        """
        return rows["labels"] if "labels" in rows else self.with_labels(rows)["labels"]

    def one_document_to_a_row(self, rows: Rows, seq_lengths: Ragged) -> Rows:
        """Divide unpadded rows and their `labels` into pieces of these lengths."""
        return {name: Ragged.from_lengths(rows[name].values, seq_lengths.values) for name in ("input_ids", "labels")}

    def marks(self, rows: Rows, restored: Restored) -> dict[str, np.ndarray]:
        """For `inspect` and the report: which restored ids of unpadded rows are of each kind. A later kind wins."""
        if self.objective.masks:
            return {"masked": restored.hidden}
        return {"trained": rows["labels"].values != IGNORE} if "labels" in rows else {}

    # Checking rows. Both methods raise `BadRow`

    def check_stored(self, rows: Rows) -> None:
        """Check what `unpad` relies on."""
        if self.objective.takes_labels and "labels" in rows:
            refuse_rows(rows["labels"].lengths != rows["input_ids"].lengths, "has labels and inputs of two lengths")

    def check(self, rows: Rows, restored: Restored, text_holds_special: bool) -> None:
        """Check that unpadded rows are ones that this builder could have made."""
        ids = restored.ids
        if self.objective.takes_labels and (labels := rows.get("labels")):
            is_trained = labels.values != IGNORE
            refuse_values(labels, is_trained & (labels.values != ids.values), "has the label {}, which is not its id")
            refuse_rows(Ragged(is_trained, ids.offsets).sums() == 0, "has no label")
            return  # the row may hold conversations, which are not wrapped
        refuse_rows(ids.lengths <= len(self.prefix) + len(self.suffix), "holds no text")
        for positions, token in self._wrapping(ids):
            refuse_rows(ids.values[positions] != token, f"lacks the special id {token} that wraps each row")
