"""Check that rows are ones that their objective could have made. No file is touched here."""

from collections.abc import Callable

import numpy as np

from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.rows.builder import Restored, RowBuilder
from shardsmith.rows.packing import one_to_a_row
from shardsmith.rows.padding import IGNORE
from shardsmith.rows.pieces import Pieces
from shardsmith.store.shards import to_record_batch


class BadRow(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def _refuse_rows(bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise BadRow(int(bad.argmax()), problem)


def _refuse_values(column: Ragged, bad: np.ndarray, problem: str, at: np.ndarray | None = None) -> None:
    """`bad` has a flag for each value, or for each of the positions `at`. `problem` may show the value as `{}`."""
    if bad.any():
        position = bad.argmax() if at is None else at[bad.argmax()]
        row = np.searchsorted(column.offsets, position, "right") - 1
        raise BadRow(int(row), problem.format(column.values[position]))


class Structure:
    def __init__(self, builder: RowBuilder, text_holds_special: bool) -> None:
        self.builder, self.vocabulary = builder, builder.vocabulary
        self.text_holds_special = text_holds_special
        self.special = IdSet(self.vocabulary.special, self.vocabulary.size)
        self.sentinels = IdSet(self.vocabulary.sentinels, self.vocabulary.size)
        self.example = self._example_row()
        self.schema = to_record_batch(self.example).schema

    def _example_row(self) -> Rows:
        """One ordinary token as a stored row, which shows the objective's columns, types and padded widths."""
        body = Ragged.from_lists([[int(self.special.table.argmin())]], self.vocabulary.id_type)
        layout = one_to_a_row(Pieces(body.offsets[:1], body.lengths, np.zeros(1, bool)))
        return self.builder.pad(self.builder.build(body, layout, np.random.default_rng(0)))

    def check(self, rows: Rows, first_row: int = 0) -> Rows:
        """Returns the rows without their padding, or raises `ValueError`. Each step relies on those before it."""
        try:
            self._check_lengths(rows)
            self._check_ids(rows)
            unpadded = self._unpad(rows)
            restored = self.builder.restore(unpadded)
            self._check_wrapping(restored.ids)
            if check_objective := OBJECTIVE_CHECKS.get(self.builder.objective.name):
                check_objective(self, unpadded, restored)
        except BadRow as bad:
            raise ValueError(f"row {first_row + bad.row:,} {bad.problem}") from None
        return unpadded

    def _check_lengths(self, rows: Rows) -> None:
        length = self.builder.length
        _refuse_rows(rows["input_ids"].lengths > length, f"has more than {length:,} ids")
        for name, column in rows.items():
            _refuse_rows(column.lengths == 0, f"has no {name}")
            if name == "seq_lengths":
                _refuse_values(column, column.values < 1, "has a piece of length {}")
                _refuse_rows(column.sums() > length, f"has seq_lengths that add up to more than {length:,}")
            elif self.builder.pads:
                width = len(self.example[name].values)
                _refuse_rows(column.lengths != width, f"has {name} that are not padded to {width:,}")
        if mask := rows.get("attention_mask"):
            _refuse_values(mask, (mask.values < 0) | (mask.values > 1), "has {} in its attention_mask")
            _refuse_rows(mask.sums() == 0, "is nothing but padding")

    def _check_ids(self, rows: Rows) -> None:
        size = self.vocabulary.size
        for name in ("input_ids", "labels"):
            if column := rows.get(name):
                bad = (column.values < 0) | (column.values >= size)
                if name == "labels":
                    bad &= column.values != IGNORE
                _refuse_values(column, bad, f"has the id {{}} in {name}, out of range for a vocabulary of {size:,}")

    def _unpad(self, rows: Rows) -> Rows:
        unpadded = self.builder.unpad(rows)
        if self.builder.pads:
            for name, column in self.builder.pad(unpadded).items():
                _refuse_values(column, column.values != rows[name].values, f"has wrong padding in {name}")
        return unpadded

    def _check_wrapping(self, ids: Ragged) -> None:
        prefix, suffix = self.builder.prefix, self.builder.suffix
        _refuse_rows(ids.lengths <= len(prefix) + len(suffix), "holds no text")
        for firsts, tokens in ((ids.offsets[:-1], prefix), (ids.offsets[1:] - len(suffix), suffix)):
            for step, token in enumerate(tokens):
                _refuse_rows(ids.values[firsts + step] != token, f"lacks the special id {token} that wraps each row")


def _check_causal(structure: Structure, rows: Rows, restored: Restored) -> None:
    """Every piece ends in EOS, unless its row is full. No other EOS is in the text."""
    builder, ids, pieces = structure.builder, restored.ids, rows["seq_lengths"]
    is_eos = ids.values == structure.vocabulary.eos
    ends = np.cumsum(pieces.values) - 1
    open_ends = ids.offsets[1:][ids.lengths == builder.length] - 1
    closed = is_eos[ends] | np.isin(ends, open_ends)
    _refuse_values(ids, ~closed, "has a piece that does not end in EOS", at=ends)
    if not structure.text_holds_special:
        is_eos[ends] = is_eos[ranges(ids.offsets[:-1], np.full(len(ids), len(builder.prefix)))] = False
        _refuse_values(ids, is_eos, "has an EOS inside a piece")


def _check_mlm(structure: Structure, rows: Rows, restored: Restored) -> None:
    ids, inputs, vocabulary = restored.ids, rows["input_ids"], structure.vocabulary
    hidden = np.flatnonzero(restored.hidden)
    _refuse_rows(ids.count(hidden) == 0, "has no label")
    _refuse_values(ids, structure.special.holds(ids.values[hidden]), "has the special id {} as a label", at=hidden)
    shown = inputs.values[hidden]
    is_bad_swap = structure.special.holds(shown) & (shown != vocabulary.mask)
    _refuse_values(inputs, is_bad_swap, "has the special id {} in place of a masked token", at=hidden)
    if not structure.text_holds_special and vocabulary.mask not in (vocabulary.unk, vocabulary.eos):
        _refuse_values(ids, ids.values == vocabulary.mask, "has a mask token with no label")


def _check_span(structure: Structure, rows: Rows, restored: Restored) -> None:
    """`restore` has matched the labels' sentinels with those of the inputs."""
    inputs, labels = rows["input_ids"], rows["labels"]
    _refuse_values(labels, labels.values == IGNORE, "has {} inside its labels")
    places = np.flatnonzero(structure.sentinels.holds(inputs.values))
    spans = inputs.count(places)
    _refuse_rows(spans == 0, "has no masked span")
    in_order = np.take(structure.vocabulary.sentinels, ranges(0, spans), mode="wrap")
    _refuse_values(inputs, inputs.values[places] != in_order, "has the sentinel {} out of order", at=places)


OBJECTIVE_CHECKS: dict[str, Callable[[Structure, Rows, Restored], None]] = {
    "causal": _check_causal,
    "mlm": _check_mlm,
    "span": _check_span,
}
