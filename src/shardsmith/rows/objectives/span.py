"""T5's span corruption: a sentinel stands for each masked span, and the labels spell the spans out.

With `denoisers`, as in UL2, each row is masked in one of several ways. A way decides how much text fits in a row, so
it is drawn as the text is cut, and a column remembers it for fresh masks.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from shardsmith.core.counts import Accounts, Counts
from shardsmith.core.errors import UserError
from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.core.wording import share
from shardsmith.rows.builder import Material, Restored, RowBuilder
from shardsmith.rows.checking import refuse_rows, refuse_values
from shardsmith.rows.denoisers import MEAN_SPAN, UL2, Denoiser, IndependentTokens, LastSpan, Spans, TrueMeanSpans
from shardsmith.rows.packing import RowPlan, concatenate, one_to_a_row
from shardsmith.rows.padding import IGNORE, real_positions
from shardsmith.rows.pieces import Pieces
from shardsmith.rows.settings import (
    Masking,
    Packing,
    RowSettings,
    key,
    length_key,
    mask_probability_key,
    packing_key,
    stored_tokens,
)
from shardsmith.rows.span_loops import hide_spans, sentence_cuts

if TYPE_CHECKING:
    from shardsmith.store.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Settings(RowSettings):
    masks = True

    length: int = length_key(512)
    packing: Packing = packing_key("none")  # noqa: RUF009
    mask_probability: float = mask_probability_key()
    mean_span: float = key(MEAN_SPAN, "The mean length of a masked span.", ge=1)
    independent: bool = key(
        False, "Mask tokens independently, and ignore `mean_span`. Masked neighbours still share a sentinel."
    )
    denoisers: list[Denoiser] | None = key(  # noqa: RUF009
        None,
        "Ways to mask a row, of which each row gets one. `ul2` stands for the seven of UL2.",
        min_length=1,
        max_length=100,
        presets={"ul2": UL2},
    )

    def check(self) -> None:
        super().check()
        for name in ("mask_probability", "mean_span", "independent"):
            if self.denoisers and getattr(self, name) != getattr(Settings, name):
                raise ValueError(f"objective.denoisers says how rows are masked: remove objective.{name}")
        if any(denoiser.prefix_lm and denoiser.mean_span for denoiser in self.denoisers or ()):
            raise ValueError("a denoiser with `prefix_lm` masks one span, of any length: remove its `mean_span`")

    def check_training(self, preset: str, sentinels: int) -> None:
        if not sentinels:
            raise ValueError("`span` needs sentinels: take the t5 preset, or set tokenizer.train.sentinels")

    def masking(self, counts: Accounts) -> Iterator[Masking]:
        if not self.denoisers:
            masked, spans = counts["tokens"]["masked"], sum(counts["span_lengths"].values())
            asked_span = None if self.independent else self.mean_span
            rate = share(masked, stored_tokens(counts))
            yield Masking(masked, rate, self.mask_probability, share(masked, spans), asked_span)
        for number, denoiser in enumerate(self.denoisers or ()):
            if own := counts.get("denoisers", {}).get(str(number)):
                rate, mean_span = own["masked"] / own["tokens"], own["masked"] / own["spans"]
                yield Masking(own["masked"], rate, denoiser.rate, mean_span, denoiser.span, f"denoiser {number}")


class Builder(RowBuilder):
    legend: ClassVar = {"masked": "a span: a sentinel in the inputs, spelled out in the labels"}
    ragged_columns = ("denoiser",)
    can_isolate = False  # the documents of a row share one target
    objective: Settings

    def __init__(self, objective: Settings, vocabulary: "Vocabulary") -> None:
        super().__init__(objective, vocabulary)
        cure = "set `tokenizer` to one such as T5's"
        self.needed(next(iter(vocabulary.sentinels), None), "sentinel tokens (<extra_id_0>, ...)", cure)
        self.suffix = [self.needed(vocabulary.eos, "an EOS token", cure)]
        self.packing = objective.packing
        self.sentinels = np.array(vocabulary.sentinels, vocabulary.id_type)
        self.sentinel_set = IdSet(vocabulary.sentinels, vocabulary.size)
        self.sentence_ends = IdSet(vocabulary.sentence_ends, vocabulary.size)
        denoisers = objective.denoisers or []
        self.modes = Ragged.from_lists(self._mode_ids([each.prefix for each in denoisers] or [""]), vocabulary.id_type)
        self.weights = np.array([each.weight for each in denoisers] or [1.0])
        self.require_length(int(self.modes.lengths.max()) + 2)

        self.ways = [self._way(each) for each in denoisers] or [self._only_way()]
        self.is_prefix_lm = np.array([isinstance(way, LastSpan) for way in self.ways])
        inputs = (self.length - 1 - self.modes.lengths).tolist()
        rooms = [way.room(most) for way, most in zip(self.ways, inputs, strict=True)]
        self.rooms = np.array(list(map(self._served, self.ways, rooms)) if denoisers else rooms)
        self.room = int(self.rooms.min())
        most_labels = (sum(way.most(room)) for way, room in zip(self.ways, self.rooms.tolist(), strict=True))
        self.label_width = max(most_labels) + 1

    def _mode_ids(self, prefixes: list[str]) -> list[list[int]]:
        modes = self.vocabulary.ids_of(prefixes) if any(prefixes) else [[] for _ in prefixes]
        for prefix, ids in zip(prefixes, modes, strict=True):
            if prefix and (not ids or {self.vocabulary.unk, *self.vocabulary.sentinels} & {*ids}):
                raise UserError(
                    f"The denoiser's prefix {prefix!r} must become known tokens that are no sentinels: change it, or "
                    "name it in tokenizer.add_tokens."
                )
        return modes

    def _way(self, denoiser: Denoiser) -> Spans:
        return LastSpan(denoiser.rate, 1) if denoiser.span is None else TrueMeanSpans(denoiser.rate, denoiser.span)

    def _only_way(self) -> Spans:
        """Without `denoisers`, a row that would need too many sentinels is refused, so `length` is always met."""
        rate, mean_span, sentinels = self.objective.mask_probability, self.objective.mean_span, len(self.sentinels)
        way = IndependentTokens(rate, 1, sentinels) if self.objective.independent else Spans(rate, mean_span)

        def spans(length: int) -> int:
            return way.spans_to_serve(way.room(length - 1))

        if spans(self.length) > sentinels:
            longest = 1 + bisect_right(range(2, self.length), sentinels, key=spans)
            other = "turn off objective.independent" if self.objective.independent else "raise objective.mean_span"
            raise UserError(
                f"A row of length {self.length} has {spans(self.length)} masked spans, but the tokenizer has only "
                f"{sentinels} sentinels. Lengths up to {longest} fit: lower objective.length or "
                f"objective.mask_probability, or {other}."
            )
        return way

    def _served(self, way: Spans, room: int) -> int:
        """The most tokens, up to `room`, for whose spans there are sentinels."""
        return bisect_right(range(1, room + 1), len(self.sentinels), key=way.spans_to_serve)

    # Making rows

    def lay_out(self, documents: Pieces, material: Material) -> RowPlan:
        if not self.objective.denoisers:
            return super().lay_out(documents, material)
        if self.packing == "concatenate":
            documents = documents.separated()
            drawn = _draw(self.weights, documents.bounds[-1] // self.room + 1, material.rng)
            ends = np.cumsum(self.rooms[drawn])
            plan = concatenate(documents, ends[ends < documents.bounds[-1]])
            return self.without_last_eos(replace(plan, variants=drawn[: len(plan)]))
        pieces, drawn = self._cut_for_denoisers(documents, material)
        if self.packing == "none":
            return replace(one_to_a_row(pieces), variants=drawn)
        # Weights are shares of rows, so a denoiser with longer rows needs more of the pieces that fit any.
        fits_any = pieces.lengths < self.room
        drawn[fits_any] = _draw(self.weights * self.rooms, fits_any.sum(), material.rng)
        plans = [self.fit(pieces.take(drawn == number), room) for number, room in enumerate(self.rooms.tolist())]
        variants = np.repeat(np.arange(len(plans), dtype=np.int8), [len(plan) for plan in plans])
        return replace(RowPlan.join(plans), variants=variants)

    def cut(self, documents: Pieces, material: Material) -> Pieces:
        return self._cut_for_denoisers(documents, material)[0]

    def _cut_for_denoisers(self, documents: Pieces, material: Material) -> tuple[Pieces, np.ndarray]:
        """Pieces that end with a sentence where they can, and the denoiser that each was cut for."""
        is_long = documents.lengths > self.room
        if not is_long.any():
            return documents, _draw(self.weights, len(documents), material.rng)
        long = np.column_stack([documents.starts[is_long], documents.lengths[is_long], documents.bounds[:-1][is_long]])
        # Any two neighbouring pieces together are longer than a row, or they would be one.
        most_pieces = 2 * int(long[:, 1].sum() // self.room + len(long))
        offered, cuts = _draw(self.weights, most_pieces, material.rng), np.empty(most_pieces, np.int64)
        made = sentence_cuts(material.ids, long, self.sentence_ends.table, self.rooms[offered], cuts)
        pieces = documents.divide(cuts[:made])
        drawn = _draw(self.weights, len(pieces), material.rng)
        drawn[np.isin(pieces.owners, documents.owners[is_long])] = offered[: made + len(long)]
        return pieces, drawn

    def build(self, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        if self.sentinel_set.holds(ids.values).any():
            raise UserError(
                "A document spells a sentinel such as <extra_id_0>, which would be taken for a masked span: "
                "set parse_special_tokens to false."
            )
        return self._mask(ids, np.zeros(len(ids), np.int8) if plan.variants is None else plan.variants, rng)

    def remask(self, rows: Rows, rng: np.random.Generator) -> Rows:
        ids, drawn = self.restore(rows).ids, self._denoisers_of(rows)
        mode_lengths = self.modes.lengths[drawn]
        texts = Ragged.from_ranges(ids.values, ids.offsets[:-1] + mode_lengths, ids.lengths - mode_lengths)
        return self.pad(self._mask(texts, drawn, rng))

    def _denoisers_of(self, rows: Rows) -> np.ndarray:
        return rows["denoiser"].values if self.objective.denoisers else np.zeros(len(rows["input_ids"]), np.int8)

    def _mask(self, ids: Ragged, drawn: np.ndarray, rng: np.random.Generator) -> Rows:
        """`ids` are rows of text that end in EOS, and `drawn` is the number of each one's denoiser."""
        lengths = ids.lengths
        masked, spans = np.empty_like(lengths), np.empty_like(lengths)
        for number, way in enumerate(self.ways):
            own = drawn == number
            masked[own], spans[own] = way.draw(lengths[own] - 1, rng)
        inputs = _unfilled(lengths - masked + spans, self.vocabulary.id_type)
        labels = _unfilled(masked + spans + 1, self.vocabulary.label_type)
        amounts = np.column_stack([lengths, masked, spans, self.is_prefix_lm[drawn]])
        scratch = np.zeros((3, lengths.max() + 1), np.int32)
        hide_spans(ids.values, amounts, self.sentinels, inputs.values, labels.values, scratch, rng)
        if not self.objective.denoisers:
            return {"input_ids": inputs, "labels": labels}
        modes = self.modes.take(drawn.astype(np.int64))
        values = np.insert(inputs.values, np.repeat(inputs.offsets[:-1], modes.lengths), modes.values)
        return {
            "input_ids": Ragged(values, inputs.offsets + modes.offsets),
            "labels": labels,
            "denoiser": Ragged.from_matrix(drawn.astype(np.int8)[:, None]),
        }

    def tally(self, rows: Rows) -> Counts:
        labels = rows["labels"]
        bounds = self._bounds(labels)
        # Neighbouring bounds enclose a span, or nothing where one row ends and the next begins.
        by_length = np.bincount(np.diff(bounds) - 1).tolist()
        counts: Counts = {
            "tokens": {"masked": len(labels.values) - len(bounds)},
            "span_lengths": {str(length): count for length, count in enumerate(by_length) if length and count},
        }
        if self.objective.denoisers:
            drawn, spans = self._denoisers_of(rows), labels.count(bounds) - 1
            masked = labels.lengths - spans - 1
            tokens = rows["input_ids"].lengths - self.modes.lengths[drawn] - 1 - spans + masked
            amounts = {"rows": np.ones_like(spans), "tokens": tokens, "masked": masked, "spans": spans}
            counts["denoisers"] = {
                str(number): {name: int(amount[drawn == number].sum()) for name, amount in amounts.items()}
                for number in np.unique(drawn).tolist()
            }
        return counts

    def label_positions(self, labels: Ragged, input_positions: np.ndarray) -> np.ndarray:
        return real_positions(labels.lengths, self.label_width)

    # Reading rows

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

    def unpad(self, rows: Rows) -> Rows:
        if "attention_mask" not in rows:
            return rows
        labels = rows["labels"]
        return {name: column for name, column in rows.items() if name != "attention_mask"} | {
            "input_ids": rows["input_ids"].heads(rows["attention_mask"].sums()),
            "labels": labels.heads(Ragged(labels.values != IGNORE, labels.offsets).sums()),
        }

    def truncate(self, rows: Rows, length: int) -> Rows:
        """A span leaves the labels when its sentinel leaves the inputs.

        The only sentinel of a prefix-LM row is at its end, so such a row loses the start of its text instead.
        """
        drawn = self._denoisers_of(rows)
        sentinel_and_eos = 2
        after_mode = np.minimum(rows["input_ids"].lengths, length) - self.modes.lengths[drawn]
        keep_last = np.where(self.is_prefix_lm[drawn], np.maximum(after_mode, sentinel_and_eos), 1)
        inputs, labels = rows["input_ids"].truncate(length, keep_last), rows["labels"]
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

    # Checking rows

    def check_stored(self, rows: Rows) -> None:
        if column := rows.get("denoiser"):
            refuse_rows(column.lengths != 1, "has more than one denoiser")
            refuse_values(
                column, (column.values < 0) | (column.values >= len(self.ways)), "has the unknown denoiser {}"
            )

    def check(self, rows: Rows, restored: Restored, text_holds_special: bool) -> None:
        """`restore` has matched the labels' sentinels with those of the inputs."""
        super().check(rows, restored, text_holds_special)
        inputs, labels, drawn = rows["input_ids"], rows["labels"], self._denoisers_of(rows)
        refuse_values(labels, labels.values == IGNORE, "has {} inside its labels")
        places = np.flatnonzero(self.sentinel_set.holds(inputs.values))
        spans = inputs.count(places)
        refuse_rows(spans == 0, "has no masked span")
        in_order = np.take(self.sentinels, ranges(0, spans), mode="wrap")
        refuse_values(inputs, inputs.values[places] != in_order, "has the sentinel {} out of order", at=places)
        modes = self.modes.take(drawn.astype(np.int64))
        heads = Ragged.from_ranges(inputs.values, inputs.offsets[:-1], modes.lengths)
        refuse_values(heads, heads.values != modes.values, "has the id {} in place of its denoiser's prefix")
        ends_in_only_span = inputs.values[inputs.offsets[1:] - 2] == self.sentinels[0]
        refuse_rows(
            self.is_prefix_lm[drawn] & ~ends_in_only_span, "is prefix-LM, but has a span that is not at its end"
        )


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of some denoisers, drawn by weight."""
    if len(weights) == 1:
        return np.zeros(count, np.int8)
    return rng.choice(len(weights), count, p=weights / weights.sum()).astype(np.int8)


def _unfilled(lengths: np.ndarray, dtype: np.dtype) -> Ragged:
    return Ragged.from_lengths(np.empty(lengths.sum(), dtype), lengths)
