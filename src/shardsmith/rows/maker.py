"""From a chunk's documents to shuffled, masked rows, a block at a time. No file is touched here."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from shardsmith.core.labels import NOT_IN_MIX
from shardsmith.core.ragged import Ragged, Rows
from shardsmith.rows.builder import Material, RowBuilder
from shardsmith.rows.documents import Documents
from shardsmith.rows.ledger import Ledger
from shardsmith.rows.packing import RowPlan
from shardsmith.rows.pieces import Pieces

BLOCK_IDS = 2**20  # bounds the memory of a step. Smaller blocks spend more of their time in Python
ROW_COST = 8  # a row's offsets and counts weigh about as much as this many ids


class RowMaker:
    """Makes the rows of each partition in turn, and keeps the chunk's accounts in `ledger`.

    With `labelled`, plain documents get a `labels` column too, so that their shards match those of conversations.
    """

    def __init__(self, documents: Documents | Ragged, builder: RowBuilder, labelled: bool = False) -> None:
        self.documents = documents if isinstance(documents, Documents) else Documents(documents)
        self.ids, self.trained = self.documents.ids.values, self.documents.trained
        self.builder = builder if self.trained is None else builder.for_conversations()
        self.labelled = labelled or self.trained is not None
        self.ledger = Ledger(self.documents.ids)
        self.sizes: dict[str, dict[str, int]] = {}  # the `rows` and `tokens` of each partition, once it is made
        self._contents: dict[str, list[Ragged]] = {}  # the documents of each row, block by block

        vocabulary = builder.vocabulary
        # GPT-2 has nothing unknown, and names its EOS as the unknown token.
        self._unknown = None if vocabulary.unk in (vocabulary.eos, vocabulary.bos) else vocabulary.unk
        # A stretch may be an id longer than a document, if that id is the EOS that the builder would add.
        self._whole = self.documents.whole and self.documents.whole.up_to(self.builder.longest_document + 1)
        self._insides = self._whole and self._whole.insides(len(self.ids))
        # Each document's text, without the special ids that it brings along and that the builder will put back.
        before, after = self.builder.added_ids() if self.trained is None else ([], [])
        self._starts, self._lengths = _without_ends(self.documents.ids, before, after)
        self._meant = self._truncate(self._lengths)

    def blocks(
        self,
        partition: str,
        members: np.ndarray,
        rng: np.random.Generator,
        shuffle: bool = True,
        cut: tuple[int, float] | None = None,
    ) -> Iterator[Rows]:
        """The rows, as they are stored, of the documents with these numbers. A number may come several times.

        `cut` is a document of which one copy stops short, and the share of its ids that this copy holds.
        """
        self.sizes[partition], self._contents[partition] = {"rows": 0, "tokens": 0}, []
        times = np.bincount(members, minlength=len(self.documents)).astype(np.int32)
        documents = self._filter(np.flatnonzero(times > 0).astype(np.int32))
        # Of a document's copies, the one that keeps most ids counts as kept, and the others as repeats.
        most_ids = np.zeros(len(self.documents), np.int32)
        copies = stored_ids = 0
        first_lengths = self._meant if cut is None else self._cut_short(*cut)
        for number, group in enumerate(self._groups(documents, times, rng, shuffle)):
            lengths = (self._meant if number else first_lengths)[group]
            stored = yield from self._rows_of(partition, group, lengths, rng, shuffle)
            np.maximum(most_ids, stored, out=most_ids)
            copies, stored_ids = copies + int(np.count_nonzero(stored)), stored_ids + int(stored.sum())
        is_only_copy_cut = cut is not None and times[cut[0]] == 1 and most_ids[cut[0]] > 0
        cut_off = int((self._meant - first_lengths).sum()) if is_only_copy_cut else 0
        self._account(partition, documents, most_ids, cut_off)
        self.ledger.repeat(copies - int(np.count_nonzero(most_ids)), stored_ids - int(most_ids.sum()))

    def documents_of_rows(self, partition: str) -> Ragged:
        """For each row that `blocks` gave, the number of the document behind each piece of text in it."""
        return Ragged.concatenate(self._contents[partition] or [Ragged.from_lists([])])

    def _groups(
        self, documents: np.ndarray, times: np.ndarray, rng: np.random.Generator, shuffle: bool
    ) -> Iterator[np.ndarray]:
        """The documents, then their repeats. Each group gets rows of its own, so no document meets its own copy."""
        yield rng.permutation(documents) if shuffle else documents
        for made in range(1, times.max(initial=1)):
            documents = documents[times[documents] > made]
            # Best fit goes by length, and would pair the same documents each time unless they are dealt out anew.
            yield from np.array_split(rng.permutation(documents), 2 if self.builder.packing == "best_fit" else 1)

    def _filter(self, documents: np.ndarray) -> np.ndarray:
        """A document that fails several tests is counted under the first."""
        objective, lengths = self.builder.objective, self._lengths
        failures = {"no_tokens": lengths == 0, "min_tokens": lengths < objective.min_tokens}
        if objective.max_unknown < 1 and self._unknown is not None:
            unknown = self.documents.ids.count(np.flatnonzero(self.ids == self._unknown))
            failures["max_unknown"] = unknown / np.maximum(lengths, 1) > objective.max_unknown
        if objective.overflow == "drop":
            failures["overflow"] = lengths > self.builder.longest_document
        for reason, failed in failures.items():
            if failed.any():
                self.ledger.drop_whole(reason, documents[failed[documents]])
                documents = documents[~failed[documents]]
        return documents

    def _truncate(self, lengths: np.ndarray) -> np.ndarray:
        """How many ids of each document are meant for rows."""
        if self.builder.objective.overflow != "truncate":
            return lengths
        truncated = np.minimum(lengths, self.builder.longest_document)
        if self._whole:
            before_stretch = (self._whole.back_out(self._starts + truncated) - self._starts).astype(np.int32)
            truncated = np.where((truncated < lengths) & (before_stretch > 0), before_stretch, truncated)
            if self.builder.vocabulary.eos in self.builder.added_ids()[1]:  # the builder will put it back
                last_ids = self.ids.take(self._starts + truncated - 1, mode="clip")
                truncated -= (truncated > 1) & (last_ids == self.builder.vocabulary.eos)
        return truncated

    def _cut_short(self, document: int, share: float) -> np.ndarray:
        lengths = self._meant.copy()
        lengths[document] = max(1, round(lengths[document] * share))
        return lengths

    def _rows_of(
        self, partition: str, group: np.ndarray, lengths: np.ndarray, rng: np.random.Generator, shuffle: bool
    ) -> Generator[Rows, None, np.ndarray]:
        """Yields the rows of distinct documents. Returns how many ids of each of the chunk's documents they hold."""
        builder, material = self.builder, Material(self.ids, self._insides, rng)
        stored = np.zeros(len(self.documents), np.int32)
        stored[group] = lengths
        plan = builder.lay_out(Pieces.of_documents(self._starts[group], lengths, group), material)

        def lose(pieces: Pieces) -> None:
            np.subtract.at(stored, pieces.owners, pieces.lengths)

        # Where each document has a row to itself, the rows are shuffled already.
        needs_shuffle = shuffle and (builder.packing != "none" or len(plan) > len(group))
        if self.trained is not None:
            has_label = _has_label(plan.pieces, self.trained)
            lose(plan.pieces.take(~has_label))
            plan = plan.keep_pieces(has_label)
        for block in self._divide(plan, rng.permutation(len(plan)) if needs_shuffle else None):
            ids = builder.gather(block, self.ids)
            if not (maskable := builder.maskable(ids)).all():
                lose(block.take(np.flatnonzero(~maskable)).pieces)
                if not maskable.any():
                    continue
                block, ids = block.take(np.flatnonzero(maskable)), ids.take(np.flatnonzero(maskable))
            if trimmed := builder.without_doubles(block, ids):
                block, ids = trimmed, builder.gather(trimmed, self.ids)
            yield self._finish(partition, ids, block, rng)
        return stored

    def _divide(self, plan: RowPlan, order: np.ndarray | None) -> Iterator[RowPlan]:
        if not len(plan):
            return
        mean_row = self.builder.length if self.builder.pads else plan.pieces.lengths.sum() / len(plan)
        step = max(int(BLOCK_IDS / (mean_row + ROW_COST)), 1)
        for start in range(0, len(plan), step):
            yield plan.slice(start, start + step) if order is None else plan.take(order[start : start + step])

    def _finish(self, partition: str, ids: Ragged, plan: RowPlan, rng: np.random.Generator) -> Rows:
        """Mask, count and pad a block."""
        rows = self.builder.build(ids, plan, rng)
        if self.trained is not None:
            trained = Ragged.from_ranges(self.trained, plan.pieces.starts, plan.pieces.lengths)
            rows = self.builder.with_labels(rows, trained.values)
        elif self.labelled:
            rows = self.builder.with_labels(rows)
        stored = self.builder.pad(rows)
        real = len(rows["input_ids"].values)
        self._contents[partition].append(_owners_of_text(plan))
        self.sizes[partition]["rows"] += len(plan)
        self.sizes[partition]["tokens"] += real
        unknown = 0 if self._unknown is None else int(np.count_nonzero(ids.values == self._unknown))
        self.ledger.add({"tokens": {"unknown": unknown, "padding": len(stored["input_ids"].values) - real}})
        self.ledger.add(self.builder.tally(rows))
        return stored

    def _account(self, partition: str, documents: np.ndarray, stored: np.ndarray, cut_off: int) -> None:
        """Enter documents in the ledger, given how many ids of each of the chunk's documents are `stored`."""
        ledger, reason = self.ledger, "unmaskable" if self.trained is None else "no_labels"
        ledger.drop_whole(reason, documents[stored[documents] == 0])
        is_kept = stored > 0
        read, text, meant = (int(sizes.sum(where=is_kept)) for sizes in (ledger.lengths, self._lengths, self._meant))
        truncated, lost = text - meant, meant - cut_off - int(stored.sum())
        ledger.drop_tokens("truncated", truncated)
        ledger.drop_tokens(NOT_IN_MIX, cut_off)
        ledger.drop_tokens(reason, lost)
        ledger.keep(partition, np.flatnonzero(is_kept), read - truncated - cut_off - lost)


def _without_ends(ids: Ragged, before: Sequence[int], after: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each document, less any of `before` that begin it and any of `after` that end it."""
    starts, stops = ids.offsets[:-1].copy(), ids.offsets[1:].copy()
    if len(ids.values):
        for token in before:
            starts += (ids.values.take(starts, mode="clip") == token) & (starts < stops)
        for token in reversed(after):
            stops -= (ids.values.take(stops - 1, mode="clip") == token) & (starts < stops)
    return starts, (stops - starts).astype(np.int32)


def _owners_of_text(plan: RowPlan) -> Ragged:
    """A piece that is only the EOS of a text in another row is left out, unless its row holds no text at all."""
    lengths = Ragged(plan.pieces.lengths, plan.offsets)
    if not lengths.values.all():
        plan = plan.keep_pieces((lengths.values > 0) | np.repeat(lengths.sums() == 0, lengths.lengths))
    return Ragged(plan.pieces.owners, plan.offsets)


def _has_label(pieces: Pieces, trained: np.ndarray) -> np.ndarray:
    """The first id of a piece does not count, since a model has nothing to predict it from."""
    return Ragged.from_ranges(trained, pieces.starts + 1, pieces.lengths - 1).sums() > 0
