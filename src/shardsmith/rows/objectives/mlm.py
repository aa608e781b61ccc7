"""BERT's masked language modelling, of single tokens or whole words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from shardsmith.core.compiled import kernel
from shardsmith.core.counts import Accounts
from shardsmith.core.id_set import IdSet
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.core.wording import share
from shardsmith.rows.builder import Restored, RowBuilder
from shardsmith.rows.checking import refuse_rows, refuse_values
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
        objective, inputs = self.objective, ids.values.copy()
        labels = np.empty(len(inputs), self.vocabulary.label_type)
        continues = self._continues_word(ids) if objective.whole_words else np.empty(0, bool)
        shares = (objective.mask_probability, objective.mask_token_share, objective.random_token_share)
        tokens = (self.mask_token, self.special.table, self.replacements)
        _mask_rows(inputs, labels, ids.offsets, continues, shares, tokens, rng)
        return {"input_ids": Ragged(inputs, ids.offsets), "labels": Ragged(labels, ids.offsets)}

    def _continues_word(self, ids: Ragged) -> np.ndarray:
        """For each id, and for the place after the last, whether it belongs to the same word as the one before."""
        is_text = ~self.special.holds(ids.values)
        continues = np.append(self.vocabulary.continues_word.take(ids.values) & is_text, False)
        continues[1:] &= self.vocabulary.is_word_part.take(ids.values) & is_text
        continues[ids.offsets] = False
        return continues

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


@kernel(python_below=600_000)
def _mask_rows(
    inputs: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    continues: np.ndarray,
    shares: tuple[float, float, float],
    tokens: tuple[int, np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Choose words of each row, and change `inputs` and fill `labels`. With `continues` empty, each token is a word."""
    mask_probability, mask_token_share, random_token_share = shares
    mask_token, is_special, replacements = tokens
    whole_words = len(continues) > 0
    labels[:] = IGNORE
    for row in range(len(offsets) - 1):
        # Unsigned positions spare Numba the check for negative ones.
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        length = words = offsets[row + 1] - offsets[row]
        for position in range(start, stop):
            words -= np.int64(is_special[np.uint32(inputs[position])])
        if whole_words:
            for position in range(start, stop):
                words -= np.int64(continues[position])
        # Rounding at random keeps the rate true on average, whatever the rows' lengths.
        wanted = min(max(int(words * mask_probability + rng.random()), 1), words)
        while wanted:
            # The whole part of one draw picks a place, and its fraction says what becomes of the word there.
            draw = rng.random() * length
            place, fate = start + np.uint64(int(draw)), draw - int(draw)
            if labels[place] != IGNORE or is_special[np.uint32(inputs[place])] or (whole_words and continues[place]):
                continue
            wanted -= 1
            while True:
                token = labels[place] = inputs[place]
                inputs[place] = mask_token if fate < mask_token_share else token
                if (fate >= mask_token_share) & (fate < mask_token_share + random_token_share):
                    inputs[place] = replacements[int(rng.random() * len(replacements))]
                place += np.uint64(1)
                if not (whole_words and continues[place]):
                    break
