"""The `partition` stage's task: label every document of every chunk."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.labels import CONTAMINATED, DUPLICATE, LABELS, PARTITIONS, TEST, TRAIN
from shardsmith.partition.copies import label_copies
from shardsmith.partition.settings import PartitionSettings
from shardsmith.partition.shares import Thresholds
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import Chunk, StreamManifest
from shardsmith.store.curated import CuratedChunk, read_hits, read_verdicts
from shardsmith.store.labels import LabelledChunk, LabelledSource, PartitionManifest, write_labels
from shardsmith.store.matches import read_matches, write_matches
from shardsmith.store.segments import read_group_hashes, read_hashes

FILTERED = len(LABELS)  # from here on, each chunk numbers its filters' reasons for itself


@dataclass
class Member:
    """A chunk, while its documents are being labelled."""

    chunk: Chunk
    source: str
    curated: CuratedChunk | None
    assigned: str | None
    labels: np.ndarray  # a view of the whole corpus's labels


def label_documents(
    cache: Cache,
    settings: PartitionSettings,
    sources: Mapping[str, Sequence[StreamManifest]],
    chunks: Sequence[tuple[str, Chunk, CuratedChunk | None]],
    near_matches: Sequence[str],
    folder: str,
) -> PartitionManifest:
    """A document is dropped for the first of these: a filter, being a copy, and holding a benchmark's item.

    Each chunk comes with its source. The tables of labels go in `folder`.
    """
    if not chunks:
        read = sum(stream.read for streams in sources.values() for stream in streams)
        raise UserError(
            f"the sources hold no text ({read:,} records read, all empty or bad): check `path` and `column`"
        )

    ends = np.cumsum([chunk.documents for _, chunk, _ in chunks])
    labels = np.full(ends[-1], TRAIN, np.uint8)
    members = [
        Member(chunk, name, curated, settings.assigned[name], view)
        for (name, chunk, curated), view in zip(chunks, np.split(labels, ends[:-1]), strict=True)
    ]
    for member in members:
        if member.curated and member.curated.verdicts:
            member.labels[read_verdicts(cache, member.curated.verdicts).codes > 0] = FILTERED
    for matches in read_matches([cache.path(table) for table in near_matches]):
        labels[matches.copies] = DUPLICATE
    notes = _assign(cache, members, settings)
    exact_matches = _drop_equal_texts(cache, members, labels, settings, folder)

    labelled = {name: _counted(streams) for name, streams in sources.items()}
    for member in members:
        reasons = _apply_curation(cache, member)
        table = write_labels(cache, folder, member.labels, [*LABELS, *reasons])
        labelled[member.source].chunks.append(LabelledChunk(member.chunk, table))
    return PartitionManifest(labelled, notes, [*near_matches, *exact_matches])


def _drop_equal_texts(
    cache: Cache, members: list[Member], labels: np.ndarray, settings: PartitionSettings, folder: str
) -> list[str]:
    """With `dedup`, returns the tables that say what each copy matched."""
    # Texts that were read equal draw equal numbers, so only assigned sources, groups and edits can part two copies.
    is_edited = any(member.chunk.edited for member in members)
    can_leak = settings.grouped or is_edited or len({member.assigned for member in members}) > 1
    drop_leaks = can_leak and not settings.keep_leaks
    if not drop_leaks and not settings.dedup:
        return []

    def hashes() -> Iterator[np.ndarray]:
        return (read_hashes(cache, member.chunk) for member in members)

    tables = []
    for number, matches in enumerate(label_copies(labels, hashes, settings.dedup, drop_leaks)):
        if settings.dedup:
            tables.append(f"{folder}/matches-{number}.table")
            write_matches(cache.path(tables[-1]), [matches])
    return tables


def _apply_curation(cache: Cache, member: Member) -> list[str]:
    """Drop the training documents that hit a benchmark, and give each filtered one its reason. Returns the reasons."""
    if member.curated and member.curated.hits:
        rows = read_hits(cache, member.curated.hits).rows
        member.labels[rows[member.labels[rows] == TRAIN]] = CONTAMINATED
    if not (member.curated and member.curated.verdicts):
        return []
    verdicts = read_verdicts(cache, member.curated.verdicts)
    filtered = verdicts.codes > 0
    member.labels[filtered] = verdicts.codes[filtered] - 1 + FILTERED
    return verdicts.reasons


def _counted(streams: Sequence[StreamManifest]) -> LabelledSource:
    return LabelledSource(
        chunks=[],
        read=sum(stream.read for stream in streams),
        dropped=dict(sum((Counter(stream.dropped) for stream in streams), Counter())),
        empty_files=sum(stream.empty_files for stream in streams),
    )


def _assign(cache: Cache, members: list[Member], settings: PartitionSettings) -> list[str]:
    """Give each kept document its partition, and return a note for each partition that had to be filled."""
    hashed = [member for member in members if not member.assigned]

    def all_draws() -> Iterator[np.ndarray]:
        for member in hashed:
            yield draws(read_group_hashes(cache, member.chunk), settings.seed, "partition")[member.labels <= TEST]

    def apply(thresholds: Thresholds) -> None:
        for member, chunk_draws in zip(hashed, all_draws(), strict=True):
            member.labels[member.labels <= TEST] = thresholds.label(chunk_draws)

    for member in members:
        if member.assigned:
            member.labels[member.labels <= TEST] = PARTITIONS.index(member.assigned)
    thresholds = Thresholds.of_shares(settings.valid, settings.test)
    apply(thresholds)

    def is_empty(name: str) -> bool:
        return not any(PARTITIONS.index(name) in member.labels for member in members)

    assigned = {member.assigned for member in members}
    has_share = {"train": True, "valid": settings.valid > 0, "test": settings.test > 0}
    wanted = [name for name in settings.requested if name not in assigned and has_share[name]]
    empty = list(filter(is_empty, wanted))
    if empty:
        apply(thresholds.filled(set(map(PARTITIONS.index, wanted)), all_draws()))
    unit = "group" if settings.grouped else "document"
    filled = (name for name in empty if not is_empty(name))
    return [f"Hashing left {name} empty, so it took the {unit} nearest the threshold." for name in filled]
