"""BERT's masked language modelling, of single tokens or whole words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from shardsmith.core.counts import Accounts
from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows, ranges
from shardsmith.core.wording import share
from shardsmith.rows.builder import Restored, RowBuilder
from shardsmith.rows.checking import refuse_rows, refuse_values
from shardsmith.rows.choosing import choose, round_at_random
from shardsmith.rows.packing import RowPlan
from shardsmith.rows.padding import IGNORE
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

if TYPE_CHECKING:
    from shardsmith.store.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Settings(RowSettings):
    masks = True

    length: int = length_key(128)
    packing: Packing = packing_key("none")  # noqa: RUF009
    mask_probability: float = mask_probability_key()
    mask_token_share: float = key(0.8, "Of the tokens to predict, the share that becomes the mask token.", ge=0, le=1)
    random_token_share: float = key(
        0.1, "Of the tokens to predict, the share that becomes a random token. The rest stay as they are.", ge=0, le=1
    )
    whole_words: bool = key(False, "Mask all the tokens of a word together.")

    def check(self) -> None:
        super().check()
        if self.mask_token_share + self.random_token_share > 1 + 1e-9:
            raise ValueError(
                f"objective.mask_token_share ({self.mask_token_share:g}) and objective.random_token_share "
                f"({self.random_token_share:g}) add up to more than 1: lower one"
            )

    def check_training(self, preset: str, sentinels: int) -> None:
        if preset not in ("roberta", "bert"):
            raise ValueError(f"`mlm` needs a mask token, which the `{preset}` preset lacks: take bert or roberta")

    def masking(self, counts: Accounts) -> Iterator[Masking]:
        masked, maskable = counts["tokens"]["masked"], stored_tokens(counts) - counts["tokens"]["unknown"]
        yield Masking(masked, share(masked, maskable), self.mask_probability)


class Builder(RowBuilder):
    legend: ClassVar = {
        "masked": "masked",
        "random": "swapped → a random token",
        "unchanged": "predicted, but left as it is",
    }
    objective: Settings

    def __init__(self, objective: Settings, vocabulary: "Vocabulary") -> None:
        super().__init__(objective, vocabulary)
        self.mask_token = self.needed(vocabulary.mask, "a mask token", "set `tokenizer` to one such as BERT's")
        self.packing = objective.packing
        if objective.packing != "none":
            self.needed(vocabulary.eos, "a separator to pack documents", "set objective.packing to none")
        self.prefix, self.suffix = vocabulary.prefix, vocabulary.suffix
        self.require_length(len(self.prefix) + len(self.suffix) + 1)
        self.room = self.length - len(self.prefix) - len(self.suffix)
        self.special = IdSet(vocabulary.special, vocabulary.size)
        self.replacements = np.flatnonzero(~self.special.table).astype(vocabulary.id_type)

    def maskable(self, ids: Ragged) -> np.ndarray:
        """Special tokens are never masked, so a row of nothing but `[UNK]` could get no label."""
        maskable = ~self.special.holds(ids.values[ids.offsets[:-1] + len(self.prefix)])
        if not maskable.all():
            doubtful = ids.take(np.flatnonzero(~maskable))
            maskable[~maskable] = Ragged(~self.special.holds(doubtful.values), doubtful.offsets).sums() > 0
        return maskable

    def build(self, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        return self._mask(ids, rng)

    def remask(self, rows: Rows, rng: np.random.Generator) -> Rows:
        return self.pad(self._mask(self.restore(rows).ids, rng))

    def _mask(self, ids: Ragged, rng: np.random.Generator) -> Rows:
        special = self.special.holds(ids.values)
        if self.objective.whole_words:
            positions, fates = self._choose_words(ids, special, rng)
        else:
            positions = self._choose(ids, special, rng)
            fates = rng.random(len(positions), np.float32)
        inputs = ids.values.copy()
        labels = np.full(len(inputs), IGNORE, self.vocabulary.label_type)
        labels[positions] = inputs[positions]
        inputs[positions] = self.mask_token
        others = np.flatnonzero(fates >= self.objective.mask_token_share)
        positions, fates = positions[others], fates[others]
        drawn = self.replacements[rng.integers(len(self.replacements), size=len(positions))]
        is_random = fates < self.objective.mask_token_share + self.objective.random_token_share
        inputs[positions] = np.where(is_random, drawn, ids.values[positions])
        return {"input_ids": Ragged(inputs, ids.offsets), "labels": Ragged(labels, ids.offsets)}

    def _choose(self, ids: Ragged, barred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Choose `mask_probability` of each row's positions that are not `barred`, and at least one."""
        sizes = ids.lengths - ids.count(np.flatnonzero(barred))
        counts = np.clip(round_at_random(sizes * self.objective.mask_probability, rng), 1, sizes)
        chosen = np.zeros(len(barred), bool)
        chosen[~barred] = choose(sizes, counts, rng)
        return np.flatnonzero(chosen)

    def _choose_words(
        self, ids: Ragged, special: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the chosen words' tokens, and for each a random number that its whole word shares."""
        continues = np.append(self.vocabulary.continues_word.take(ids.values) & ~special, False)
        continues[1:] &= self.vocabulary.is_word_part.take(ids.values) & ~special
        continues[ids.offsets] = False
        starts = self._choose(ids, continues[:-1] | special, rng)
        boundaries = np.flatnonzero(~continues)
        lengths = boundaries[np.searchsorted(boundaries, starts) + 1] - starts
        return ranges(starts, lengths), np.repeat(rng.random(len(starts), np.float32), lengths)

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

    def marks(self, rows: Rows, restored: Restored) -> dict[str, np.ndarray]:
        shown, hidden = rows["input_ids"].values, restored.hidden
        return {
            "masked": hidden,
            "random": hidden & (shown != self.mask_token),
            "unchanged": hidden & (shown == restored.ids.values),
        }

    def check(self, rows: Rows, restored: Restored, text_holds_special: bool) -> None:
        super().check(rows, restored, text_holds_special)
        ids, inputs, hidden = restored.ids, rows["input_ids"], np.flatnonzero(restored.hidden)
        refuse_rows(ids.count(hidden) == 0, "has no label")
        refuse_values(ids, self.special.holds(ids.values[hidden]), "has the special id {} as a label", at=hidden)
        shown = inputs.values[hidden]
        is_bad_swap = self.special.holds(shown) & (shown != self.mask_token)
        refuse_values(inputs, is_bad_swap, "has the special id {} in place of a masked token", at=hidden)
        if not text_holds_special and self.mask_token not in (self.vocabulary.unk, self.vocabulary.eos):
            refuse_values(ids, ids.values == self.mask_token, "has a mask token with no label")
