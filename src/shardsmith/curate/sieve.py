"""A batch of texts on its way through the filters."""

import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.curate.characters import as_written
from shardsmith.curate.words import Words, read_only, split_words

# In bytes. Counting words and their repeats can take 60 bytes of memory for each one.
LONGEST_TEXT = 10_000_000


class Sieve:
    """The first rule that a text fails is its reason, so each rule need measure only the texts that are still kept."""

    def __init__(self, texts: Ragged) -> None:
        self.kept = np.ones(len(texts), bool)
        self.dropped: dict[str, np.ndarray] = {}  # the rows, for each reason
        self.edit(texts)

    def edit(self, texts: Ragged) -> None:
        """Put new texts in the place of the old, row for row."""
        self.texts = Ragged(read_only(texts.values), read_only(texts.offsets))
        self._words: Words | None = None
        self._newlines: Ragged | None = None

    @property
    def newlines(self) -> Ragged:
        """For each text, where its newlines are in `texts.values`."""
        if self._newlines is None:
            self._drop_too_long()
            is_newline = self.texts.values == ord("\n")
            for row in np.flatnonzero(self.texts.lengths > LONGEST_TEXT):
                is_newline[self.texts.offsets[row] : self.texts.offsets[row + 1]] = False
            positions = np.flatnonzero(is_newline)
            self._newlines = Ragged(positions, np.searchsorted(positions, self.texts.offsets))
        return self._newlines

    @property
    def words(self) -> Words:
        if self._words is None:
            self._drop_too_long()
            self._words = split_words(self.texts, as_written(), self.kept)
        return self._words

    @property
    def rows(self) -> np.ndarray:
        """The row numbers of the texts that are still kept."""
        return self.kept.nonzero()[0]

    def _drop_too_long(self) -> None:
        self.drop("too_long", self.texts.lengths > LONGEST_TEXT)

    def drop(self, reason: str, failing: np.ndarray) -> None:
        rows = (failing & self.kept).nonzero()[0]
        if len(rows):
            self.kept[rows] = False
            self.dropped[reason] = np.concatenate([self.dropped.get(reason, rows[:0]), rows])

    def limit(self, rule: str, settings: object, amounts: np.ndarray, per: np.ndarray | int = 1) -> None:
        """Apply a rule such as `fineweb.max_newlines`, whose threshold is the setting of that name.

        With nothing to divide by, the measure is 0.
        """
        key = rule.partition(".")[2]
        threshold = getattr(settings, key)
        if threshold is not None:
            measures = amounts / np.maximum(per, 1)
            self.drop(rule, measures < threshold if key.startswith("min_") else measures > threshold)
