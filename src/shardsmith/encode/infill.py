"""Fill in the middle: cut a text in three by character, and put the middle last.

A long document is first cut into pieces that fit a row, and each is transformed by itself. Were it transformed whole
and then cut, most rows would hold a middle without its prefix and suffix. The document's hash seeds every choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.ragged import Ragged, ranges
from shardsmith.core.texts import batches
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.offsets import Spellings, pieces_of
from shardsmith.encode.pipeline import Pipeline
from shardsmith.encode.settings import Infilling
from shardsmith.store.vocabulary import Vocabulary

USUAL_SENTINELS = [
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen, CodeGemma
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),  # SantaCoder
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),  # Code Llama
    ("<PRE>", "<SUF>", "<MID>"),
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek
]
BATCH_BYTES = 4 << 20
LEAST_ROOM = 12
SPARE_IDS = 10  # in a full piece: for three sentinels, EOS, and the tokens that the cuts break in two


class Infilled(NamedTuple):
    ids: Ragged
    pieces: Ragged  # for each document, the lengths of its transformed pieces; none if it was left as it is


@dataclass(frozen=True)
class _Pieces:
    documents: np.ndarray
    starts: np.ndarray  # among the characters of all the documents
    stops: np.ndarray


class _Characters:
    """Converts between positions in bytes and in characters, across texts laid end to end."""

    def __init__(self, texts: Ragged) -> None:
        self.texts = texts
        self._continuations = np.flatnonzero(texts.values.view(np.int8) < -0x40)  # the bytes 0x80 to 0xBF
        self._characters_begun = self._continuations - np.arange(len(self._continuations))
        self.bounds = self.at_bytes(texts.offsets)

    def at_bytes(self, positions: np.ndarray) -> np.ndarray:
        """A position inside a character moves to its end."""
        return positions - np.searchsorted(self._continuations, positions)

    def to_bytes(self, positions: np.ndarray) -> np.ndarray:
        return positions + np.searchsorted(self._characters_begun, positions, "right")


def find_sentinels(pipeline: Pipeline, named: tuple[str, ...]) -> list[int]:
    """The ids of the prefix, suffix and middle sentinels."""
    ids = pieces_of(pipeline) | {token["content"]: token["id"] for token in pipeline.added_tokens}
    for spellings in [named] if named else USUAL_SENTINELS:
        if all(spelling in ids for spelling in spellings):
            return [ids[spelling] for spelling in spellings]
    if named:
        missing = [spelling for spelling in named if spelling not in ids]
        raise UserError(f"fim.tokens: the tokenizer has no {missing[0]!r}. Add it with tokenizer.add_tokens.")
    raise UserError(
        "A source has `fim`, but the tokenizer has no sentinels of a usual spelling. Name its own in fim.tokens, or "
        'set tokenizer.add_tokens to ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"].'
    )


class Infiller:
    """Raises `UserError` if the tokenizer has no sentinels, or a row no room."""

    def __init__(self, folder: Path, settings: Infilling) -> None:
        if (lacking := LEAST_ROOM - settings.room) > 0:
            raise UserError(f"objective.length leaves too little room for `fim`: raise it by {lacking} or more.")
        self._settings = settings
        self._pipeline, self._vocabulary = Pipeline.load(folder), Vocabulary.load(folder)
        sentinels = find_sentinels(self._pipeline, settings.tokens)
        # Qwen's are such. The encoder must reserve them, or a text that spells one would gain a second middle.
        self.unflagged_sentinels = frozenset(sentinels).difference(self._vocabulary.special)
        eos = [] if self._vocabulary.eos is None else [self._vocabulary.eos]
        self._fixed = Ragged.from_lists([*([sentinel] for sentinel in sentinels), eos, []], self._vocabulary.id_type)

    @cached_property
    def _token_bytes(self) -> np.ndarray:
        return Spellings(self._pipeline, self._vocabulary.size).lengths.astype(np.int32)

    def encode(self, texts: Ragged, hashes: np.ndarray, encoder: Encoder) -> Infilled:
        pieces: list[Ragged] = []

        def ids_of_batches() -> Iterator[Ragged]:
            first = 0
            for batch in batches(texts, BATCH_BYTES):
                infilled = self._encode_batch(batch, hashes[first : first + len(batch)], encoder)
                pieces.append(infilled.pieces)
                first += len(batch)
                yield infilled.ids

        ids = Ragged.collect(ids_of_batches(), self._vocabulary.id_type, len(texts.values))
        return Infilled(ids, Ragged.concatenate(pieces))

    def _encode_batch(self, texts: Ragged, hashes: np.ndarray, encoder: Encoder) -> Infilled:
        ids = encoder.encode(texts)
        chosen = np.flatnonzero((self._uniform(hashes, "rate") < self._settings.rate) & (ids.lengths > 0))
        counts = np.zeros(len(texts), np.int64)
        if not len(chosen):
            return Infilled(ids, Ragged.from_lengths(counts[:0], counts))
        characters = _Characters(texts.take(chosen))
        pieces = self._cut(characters, ids.take(chosen))
        piece_ids, owners = self._transform_to_fit(characters, pieces, hashes[chosen], encoder)
        counts[chosen] = np.bincount(owners)
        lengths = Ragged.from_lengths(piece_ids.lengths, counts)
        return Infilled(ids.replace(chosen, Ragged.from_lengths(piece_ids.values, lengths.sums()[chosen])), lengths)

    def _cut(self, characters: _Characters, ids: Ragged) -> _Pieces:
        """Pieces that are likely to fill a row, by the ids of the whole documents."""
        room, texts = self._settings.room, characters.texts
        step = max(room - SPARE_IDS, room // 2)
        counts = np.where(ids.lengths + 3 <= room, 1, -(-ids.lengths // step))
        documents = np.repeat(np.arange(len(ids)), counts)
        first_ids = ids.offsets[documents] + ranges(0, counts) * step
        sizes = Ragged.from_lengths(np.add.reduceat(self._token_bytes[ids.values], first_ids, dtype=np.int64), counts)
        before = np.cumsum(sizes.values) - sizes.values
        before -= np.repeat(before[sizes.offsets[:-1]], counts)
        # Where a normalizer changes the text, the tokens' bytes only come near its length.
        positions = before * texts.lengths[documents] // np.maximum(sizes.sums(), 1)[documents]
        starts = np.unique(characters.at_bytes(texts.offsets[documents] + positions))
        starts = starts[starts < characters.bounds[-1]]
        documents = np.searchsorted(characters.bounds, starts, "right") - 1
        return _Pieces(documents, starts, np.append(starts[1:], characters.bounds[-1]))

    def _transform_to_fit(
        self, characters: _Characters, pieces: _Pieces, hashes: np.ndarray, encoder: Encoder
    ) -> tuple[Ragged, np.ndarray]:
        """The ids of each piece, in order, and its document. One that comes out too long is halved and done again."""
        done, starts, documents = [], [], []
        while len(pieces.starts):
            ids = self._transform(characters, pieces, hashes, encoder)
            fits = (ids.lengths <= self._settings.room) | (pieces.stops - pieces.starts == 1)
            done.append(ids.take(np.flatnonzero(fits)))
            starts.append(pieces.starts[fits])
            documents.append(pieces.documents[fits])
            first, last = pieces.starts[~fits], pieces.stops[~fits]
            half = (first + last) // 2
            pieces = _Pieces(np.tile(pieces.documents[~fits], 2), np.append(first, half), np.append(half, last))
        order = np.argsort(np.concatenate(starts))
        return Ragged.concatenate(done).take(order), np.concatenate(documents)[order]

    def _transform(self, characters: _Characters, pieces: _Pieces, hashes: np.ndarray, encoder: Encoder) -> Ragged:
        count = len(pieces.starts)
        within = (pieces.starts - characters.bounds[pieces.documents]).astype(np.uint64)
        seeds = hashes[pieces.documents] + within[:, None]
        places = pieces.stops - pieces.starts + 1
        cuts = np.sort([(self._uniform(seeds, cut) * places).astype(np.int64) for cut in ("first", "second")], axis=0)
        edges = characters.to_bytes(np.column_stack([pieces.starts, *(pieces.starts + cuts), pieces.stops]))
        parts = Ragged.from_ranges(characters.texts.values, edges[:, :3].ravel(), np.diff(edges).ravel())
        ids = Ragged.concatenate([encoder.encode(parts), self._fixed])

        # From here on, each name is the row of `ids` that a piece takes in that place.
        prefix, middle, suffix = np.arange(3 * count).reshape(-1, 3).T
        pre, suf, mid, eos, nothing = (np.full(count, 3 * count + row) for row in range(5))
        # EOS ends the middle. After a document's last piece, the objective puts it.
        end = np.where(pieces.stops == characters.bounds[pieces.documents + 1], nothing, eos)
        is_spm = self._uniform(seeds, "spm") < self._settings.spm
        rows = np.where(
            is_spm, [pre, suf, suffix, mid, prefix, middle, end], [pre, prefix, suf, suffix, mid, middle, end]
        )
        arranged = ids.take(rows.T.ravel())
        return Ragged(arranged.values, arranged.offsets[:: len(rows)].copy())

    def _uniform(self, hashes: np.ndarray, purpose: str) -> np.ndarray:
        """From 0 up to, but never, 1."""
        return (draws(hashes, self._settings.seed, f"fim {purpose}") >> np.uint64(11)) / 2.0**53
