"""Which documents came, went, or changed their fate between two outputs. A document is known by its text alone.

A key is a document's hash with its fate in the lowest bits. Keys are dealt into buckets on disk, so that memory does
not grow with the corpus.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.provenance.tracer import Origin, Tracer
from shardsmith.store.contents import HASH_BITS
from shardsmith.store.provenance import IndexedChunk

FATE_BITS = 64 - HASH_BITS
FATE_MASK = 2**FATE_BITS - 1
BUCKET_DOCUMENTS = 2**22
EXAMPLES = 3


class Change(NamedTuple):
    """The fate in each folder, or None where the document is absent."""

    before: str | None
    after: str | None


@dataclass
class Movement:
    documents: int = 0
    examples: list[Origin] = field(default_factory=list)  # in the second folder, unless they are only in the first


class _Side:
    """The chunks of one folder that the other has no equal of."""

    def __init__(self, tracer: Tracer, other: Tracer, fates: dict[str, int]) -> None:
        self.tracer, self.fates, self.chunks = tracer, fates, []
        equals = Counter(chunk.contents for _, _, chunk in _chunks(other))
        for source, number, chunk in _chunks(tracer):
            equals[chunk.contents] -= 1
            if equals[chunk.contents] < 0:
                self.chunks.append((source, number, chunk))

    def keys(self, chunk: IndexedChunk) -> np.ndarray:
        contents = self.tracer.folder.contents(chunk.contents)
        codes = np.array([self.fates.setdefault(name, len(self.fates)) for name in contents.fate_names], np.uint64)
        return contents.hashes.array().view(np.uint64) << FATE_BITS | codes[contents.fates.array()]

    def deal(self, buckets: list[Path]) -> None:
        """Each bucket takes an equal range of hashes."""
        bounds = np.arange(1, len(buckets), dtype=np.uint64) * (2**HASH_BITS // len(buckets)) << FATE_BITS
        for bucket in buckets:
            bucket.touch()
        for _, _, chunk in self.chunks:
            keys = np.sort(self.keys(chunk))
            for bucket, own in zip(buckets, np.split(keys, np.searchsorted(keys, bounds)), strict=True):
                with bucket.open("ab") as file:
                    file.write(own.data)

    def origins(self, wanted: set[int]) -> dict[int, Origin]:
        """A record for each of these keys."""
        origins: dict[int, Origin] = {}
        for source, number, chunk in self.chunks:
            if not (missing := wanted - origins.keys()):
                break
            keys = self.keys(chunk)
            documents = np.flatnonzero(np.isin(keys, np.array(list(missing), np.uint64)))
            for key, document in dict(zip(keys[documents].tolist(), documents.tolist(), strict=True)).items():
                origins[key] = self.tracer.document(source, number, document)
        return origins


def find_movements(first: Tracer, second: Tracer) -> dict[Change, Movement]:
    """The largest first."""
    fates: dict[str, int] = {}
    before, after = _Side(first, second, fates), _Side(second, first, fates)
    counts: Counter[Change] = Counter()
    examples: dict[Change, list[int]] = defaultdict(list)
    for old, new in _buckets(before, after):
        for change, keys in _changes(old, new, list(fates)):
            counts[change] += len(keys)
            examples[change] = list(dict.fromkeys(examples[change] + keys[:EXAMPLES].tolist()))[:EXAMPLES]

    went = {key for change, keys in examples.items() if change.after is None for key in keys}
    are_there = {key for change, keys in examples.items() if change.after is not None for key in keys}
    origins = before.origins(went) | after.origins(are_there)
    return {
        change: Movement(count, sorted((origins[key] for key in examples[change]), key=_reading_order))
        for change, count in counts.most_common()
    }


def _reading_order(origin: Origin) -> tuple[str, int, int]:
    return origin["file"], origin["line"], origin.get("position", 0)


def _chunks(tracer: Tracer) -> Iterator[tuple[str, int, IndexedChunk]]:
    for name, source in tracer.folder.index.items():
        yield from ((name, number, chunk) for number, chunk in enumerate(source.chunks))


def _buckets(before: _Side, after: _Side) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The sorted keys of both sides, a range at a time."""
    count = 1 + sum(chunk.documents for side in (before, after) for _, _, chunk in side.chunks) // BUCKET_DOCUMENTS
    with tempfile.TemporaryDirectory(prefix="shardsmith-diff-") as scratch:
        old, new = ([Path(scratch, f"{side}-{number}") for number in range(count)] for side in ("old", "new"))
        before.deal(old)
        after.deal(new)
        for old_keys, new_keys in zip(old, new, strict=True):
            yield np.sort(np.fromfile(old_keys, np.uint64)), np.sort(np.fromfile(new_keys, np.uint64))


def _changes(old: np.ndarray, new: np.ndarray, fates: list[str]) -> Iterator[tuple[Change, np.ndarray]]:
    """Each kind of change with its keys: those in `new`, unless the documents went."""
    old, new = old[~_has_partner(old, new)], new[~_has_partner(new, old)]
    old_hashes, new_hashes = old >> FATE_BITS, new >> FATE_BITS
    stayed, was_there = _has_partner(old_hashes, new_hashes), _has_partner(new_hashes, old_hashes)
    absent = len(fates)
    earlier = np.full(len(new), absent, np.uint64)
    earlier[was_there] = old[stayed] & FATE_MASK
    went = old[~stayed]
    keys = np.concatenate([new, went])
    pairs = np.concatenate([earlier << FATE_BITS | new & FATE_MASK, (went & FATE_MASK) << FATE_BITS | absent])
    names = [*fates, None]
    for pair in np.unique(pairs).tolist():
        yield Change(names[pair >> FATE_BITS], names[pair & FATE_MASK]), keys[pairs == pair]


def _has_partner(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Both are sorted. Of several equal values, only as many have a partner as `others` has of them."""
    equals_before = np.arange(len(values)) - np.searchsorted(values, values)
    return equals_before < np.searchsorted(others, values, "right") - np.searchsorted(others, values)
