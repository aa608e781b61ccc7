"""T5's span corruption: a sentinel stands for each masked span, and the labels spell the spans out."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING

import numpy as np

from shardsmith.core.counts import Counts
from shardsmith.core.errors import UserError
from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.rows.builder import Restored, RowBuilder
from shardsmith.rows.choosing import choose
from shardsmith.rows.padding import IGNORE, real_positions
from shardsmith.rows.pieces import Pieces

if TYPE_CHECKING:
    from shardsmith.config.objective import Objective
    from shardsmith.store.vocabulary import Vocabulary


class Builder(RowBuilder):
    def __init__(self, objective: Objective, vocabulary: Vocabulary) -> None:
        super().__init__(objective, vocabulary)
        cure = "set `tokenizer` to one such as T5's"
        self.needed(next(iter(vocabulary.sentinels), None), "sentinel tokens (<extra_id_0>, ...)", cure)
        self.suffix = [self.needed(vocabulary.eos, "an EOS token", cure)]
        self.require_length(2)
        self.sentinels = np.array(vocabulary.sentinels, vocabulary.id_type)
        self.sentinel_set = IdSet(vocabulary.sentinels, vocabulary.size)
        self.room = self._room(self.length)
        self._check_sentinels()

    def _amounts(self, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many of a row's tokens are masked, and in how many spans: on average, if they are independent."""
        masked = np.maximum(np.minimum(np.rint(tokens * self.objective.mask_probability), tokens - 1), 1)
        gaps = tokens - masked + 1
        spans = masked * gaps / tokens if self.objective.independent else masked / self.objective.mean_span
        return masked.astype(np.int64), np.clip(np.rint(spans), 1, gaps).astype(np.int64)

    def _room(self, length: int) -> int:
        """The most tokens whose inputs are sure to fit in `length`: 568 for 512, with T5's settings."""
        if self.objective.independent:
            return length - 1

        def inputs(tokens: int) -> int:
            masked, spans = self._amounts(np.array(tokens))
            return int(tokens - masked + spans + 1)

        return bisect_right(range(1, 2**31), length, key=inputs)

    def _check_sentinels(self) -> None:
        def spans(length: int) -> int:
            return int(self._amounts(np.array(self._room(length)))[1])

        if spans(self.length) > len(self.sentinels):
            longest = 1 + bisect_right(range(2, self.length), len(self.sentinels), key=spans)
            other = "turn off objective.independent" if self.objective.independent else "raise objective.mean_span"
            raise UserError(
                f"A row of length {self.length} has {spans(self.length)} masked spans, but the tokenizer has only "
                f"{len(self.sentinels)} sentinels. Lengths up to {longest} fit: lower objective.length or "
                f"objective.mask_probability, or {other}."
            )

    def cut(self, documents: Pieces, ids: np.ndarray) -> Pieces:
        if documents.lengths.max(initial=0) <= self.room:
            return documents
        return documents.cut_after(self.room, ids, IdSet(self.vocabulary.sentence_ends, self.vocabulary.size))

    def mask(self, ids: Ragged, rng: np.random.Generator) -> Rows:
        if self.sentinel_set.holds(ids.values).any():
            raise UserError(
                "A document spells a sentinel such as <extra_id_0>, which would be taken for a masked span: "
                "set tokenizer.parse_special_tokens to false."
            )
        tokens = ids.lengths - 1
        masked, spans = self._amounts(tokens)
        if self.objective.independent:
            # The number of runs that independent tokens form. A row with more runs than sentinels gets longer ones.
            spans = np.minimum(rng.hypergeometric(tokens - masked + 1, masked - 1, masked), len(self.sentinels))
        numbers = ranges(0, spans)

        # Divide the masked tokens into spans: a row's first starts one, and so do some of the others.
        firsts = np.empty(len(numbers), np.int64)
        firsts[numbers == 0] = np.cumsum(masked) - masked
        firsts[numbers > 0] = choose(masked - 1, spans - 1, rng) + np.repeat(np.arange(len(ids)) + 1, spans - 1)
        lengths = np.diff(firsts, append=masked.sum())
        # Put each span before an unmasked token of its own, EOS included. So spans never touch, and can be anywhere.
        starts = choose(ids.lengths - masked, spans, rng) + firsts

        hidden = ranges(starts, lengths)
        sentinels = self.sentinels[numbers]
        inputs, shown = ids.values.copy(), np.ones(len(ids.values), bool)
        inputs[starts] = sentinels
        shown[hidden] = False
        shown[starts] = True
        targets = np.insert(ids.values[hidden], firsts, sentinels).astype(self.vocabulary.label_type)
        return {
            "input_ids": Ragged.from_lengths(inputs[shown], ids.lengths - masked + spans),
            "labels": Ragged.from_lengths(targets, masked + spans).wrap([], self.suffix),
        }

    def _bounds(self, labels: Ragged) -> np.ndarray:
        """The positions of the sentinels in unpadded labels, and of each row's EOS."""
        is_bound = self.sentinel_set.holds(labels.values)
        is_bound[labels.offsets[1:] - 1] = True
        return np.flatnonzero(is_bound)

    def _spans(self, labels: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the sentinels in unpadded labels, and the length of the span after each."""
        bounds = self._bounds(labels)
        opens_span = self.sentinel_set.holds(labels.values[bounds])
        return bounds[opens_span], (np.diff(bounds, append=0) - 1)[opens_span]

    def tally(self, rows: Rows) -> Counts:
        _, lengths = self._spans(rows["labels"])
        counts = np.bincount(lengths).tolist()
        by_length = {str(length): count for length, count in enumerate(counts) if count}
        return {"tokens": {"masked": int(lengths.sum())}, "span_lengths": by_length}

    def label_positions(self, labels: Ragged, input_positions: np.ndarray) -> np.ndarray:
        masked, spans = map(int, self._amounts(np.array(self.room)))
        if self.objective.independent:
            spans = min(masked, len(self.sentinels))
        return real_positions(labels.lengths, masked + spans + 1)

    def unpad(self, rows: Rows) -> Rows:
        if "attention_mask" not in rows:
            return rows
        labels = rows["labels"]
        return {
            "input_ids": rows["input_ids"].heads(rows["attention_mask"].sums()),
            "labels": labels.heads(Ragged(labels.values != IGNORE, labels.offsets).sums()),
        }

    def truncate(self, rows: Rows, length: int) -> Rows:
        """A span leaves the labels when its sentinel leaves the inputs."""
        inputs, labels = rows["input_ids"].truncate(length, keep_last=1), rows["labels"]
        spans = inputs.count(np.flatnonzero(self.sentinel_set.holds(inputs.values)))
        bounds = self._bounds(labels)
        ends = bounds[np.searchsorted(bounds, labels.offsets[:-1]) + spans]
        return {"input_ids": inputs, "labels": labels.heads(ends - labels.offsets[:-1]).wrap([], self.suffix)}

    def restore(self, rows: Rows) -> Restored:
        rows = self.unpad(rows)
        inputs, labels = rows["input_ids"], rows["labels"]
        for column in (inputs, labels):
            if not column.lengths.all() or (column.values[column.offsets[1:] - 1] != self.suffix[0]).any():
                raise ValueError("a row's inputs or labels do not end in EOS")
        places = np.flatnonzero(self.sentinel_set.holds(inputs.values))
        positions, lengths = self._spans(labels)
        spans = inputs.count(places)
        masked = labels.lengths - spans - 1
        if not (
            np.array_equal(spans, labels.count(positions))
            and np.array_equal(inputs.values[places], labels.values[positions])
            and lengths.sum() == masked.sum()
            and lengths.all()
        ):
            raise ValueError("a row's labels do not give one span for each sentinel of its inputs")
        offsets = Ragged.from_lengths(inputs.values, inputs.lengths - spans + masked).offsets
        starts = places + np.cumsum(lengths - 1) - (lengths - 1)
        spelled = ranges(starts, lengths)
        hidden = np.zeros(offsets[-1], bool)
        hidden[spelled] = True
        kept = ~hidden
        kept[starts] = True
        ids = np.empty(offsets[-1], inputs.values.dtype)
        ids[kept] = inputs.values
        ids[spelled] = labels.values[ranges(positions + 1, lengths)]
        return Restored(Ragged(ids, offsets), hidden)
