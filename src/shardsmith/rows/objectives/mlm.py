"""BERT's masked language modelling, of single tokens or whole words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shardsmith.core.counts import Counts
from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.rows.builder import Restored, RowBuilder
from shardsmith.rows.choosing import choose
from shardsmith.rows.padding import IGNORE

if TYPE_CHECKING:
    from shardsmith.config.objective import Objective
    from shardsmith.store.vocabulary import Vocabulary


class Builder(RowBuilder):
    def __init__(self, objective: Objective, vocabulary: Vocabulary) -> None:
        super().__init__(objective, vocabulary)
        self.mask_token = self.needed(vocabulary.mask, "a mask token", "set `tokenizer` to one such as BERT's")
        if objective.packing != "none":
            self.needed(vocabulary.eos, "a separator to pack documents", "set objective.packing to none")
        self.prefix, self.suffix = vocabulary.prefix, vocabulary.suffix
        self.require_length(len(self.prefix) + len(self.suffix) + 1)
        self.room = self.length - len(self.prefix) - len(self.suffix)
        self.special = IdSet(vocabulary.special, vocabulary.size)
        self.replacements = np.flatnonzero(~self.special.table)

    def maskable(self, bodies: Ragged) -> np.ndarray:
        """Special tokens are never masked, so a row of nothing but `[UNK]` could get no label."""
        maskable = ~self.special.holds(bodies.values[bodies.offsets[:-1]])
        if not maskable.all():
            doubtful = bodies.take(np.flatnonzero(~maskable))
            maskable[~maskable] = Ragged(~self.special.holds(doubtful.values), doubtful.offsets).sums() > 0
        return maskable

    def mask(self, ids: Ragged, rng: np.random.Generator) -> Rows:
        special = self.special.holds(ids.values)
        if self.objective.whole_words:
            positions, fates = self._choose_words(ids, special, rng)
        else:
            positions = self._choose(ids, ~special, rng)
            fates = rng.random(len(positions), np.float32)
        inputs = ids.values.copy()
        labels = np.full(len(inputs), IGNORE, self.vocabulary.label_type)
        labels[positions] = inputs[positions]
        inputs[positions] = self.mask_token
        others = np.flatnonzero(fates >= self.objective.mask_token_share)
        positions, fates = positions[others], fates[others]
        drawn = self.replacements[rng.integers(len(self.replacements), size=len(positions))]
        is_random = fates < self.objective.mask_token_share + self.objective.random_token_share
        inputs[positions] = np.where(is_random, drawn, labels[positions])
        return {"input_ids": Ragged(inputs, ids.offsets), "labels": Ragged(labels, ids.offsets)}

    def _choose(self, ids: Ragged, eligible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Choose `mask_probability` of each row's eligible positions, and at least one."""
        candidates = np.flatnonzero(eligible)
        sizes = ids.count(candidates)
        # Rounding at random keeps the rate true on average, whatever the rows' lengths.
        counts = (sizes * self.objective.mask_probability + rng.random(len(sizes))).astype(np.int64)
        return candidates[choose(sizes, np.clip(counts, 1, sizes), rng)]

    def _choose_words(
        self, ids: Ragged, special: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the chosen words' tokens, and for each a random number that its whole word shares."""
        continues = np.append(self.vocabulary.continues_word.take(ids.values) & ~special, False)
        continues[1:] &= self.vocabulary.is_word_part.take(ids.values) & ~special
        continues[ids.offsets] = False
        starts = self._choose(ids, ~(continues[:-1] | special), rng)
        boundaries = np.flatnonzero(~continues)
        lengths = boundaries[np.searchsorted(boundaries, starts) + 1] - starts
        return ranges(starts, lengths), np.repeat(rng.random(len(starts), np.float32), lengths)

    def tally(self, rows: Rows) -> Counts:
        return {"tokens": {"masked": int(np.count_nonzero(rows["labels"].values != IGNORE))}}

    def pad(self, rows: Rows) -> Rows:
        rows = super().pad(rows)
        if self.objective.pad:
            rows["token_type_ids"] = Ragged.from_matrix(np.zeros((len(rows["input_ids"]), self.length), np.int8))
        return rows

    def restore(self, rows: Rows) -> Restored:
        if not np.array_equal(rows["input_ids"].offsets, rows["labels"].offsets):
            raise ValueError("a row's labels and inputs differ in length")
        rows = self.unpad(rows)
        ids, labels = rows["input_ids"].values.copy(), rows["labels"].values
        hidden = labels != IGNORE
        positions = np.flatnonzero(hidden)
        ids[positions] = labels[positions]
        return Restored(Ragged(ids, rows["input_ids"].offsets), hidden)
