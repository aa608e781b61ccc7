"""The `partition` stage's task: label every document of every chunk."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.labels import CONTAMINATED, DUPLICATE, LABELS, LEAK, PARTITIONS, TEST, TRAIN, VALID
from shardsmith.partition.copies import label_copies
from shardsmith.partition.counts import Draws, thresholds_for
from shardsmith.partition.settings import PartitionSettings
from shardsmith.partition.shares import Thresholds
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import Chunk, StreamManifest
from shardsmith.store.curated import CuratedChunk, read_hits, read_verdicts
from shardsmith.store.labels import LabelledChunk, LabelledSource, PartitionManifest, write_labels
from shardsmith.store.matches import Matches, read_matches, write_matches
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
    _drop_parted_groups(cache, members, settings)
    exact_matches = _drop_equal_texts(cache, members, labels, settings, folder)

    labelled = {name: _counted(streams) for name, streams in sources.items()}
    for member in members:
        reasons = _apply_curation(cache, member)
        table = write_labels(cache, folder, member.labels, [*LABELS, *reasons])
        labelled[member.source].chunks.append(LabelledChunk(member.chunk, table))
    return PartitionManifest(labelled, notes, [*near_matches, *exact_matches])


def _drop_parted_groups(cache: Cache, members: list[Member], settings: PartitionSettings) -> None:
    """Hashing never parts a group, but an assigned source can. The partition that ranks highest then keeps it."""
    grouped = [member for member in members if member.source in settings.grouped]
    if settings.keep_leaks or not any(member.assigned for member in grouped):
        return
    for side in (TEST, VALID):
        held_out = (read_group_hashes(cache, member.chunk)[member.labels == side, 0] for member in grouped)
        groups = np.unique(np.concatenate(list(map(np.unique, held_out))))
        for member in grouped if len(groups) else ():
            own = read_group_hashes(cache, member.chunk)[:, 0]
            is_held_out = groups.take(np.searchsorted(groups, own), mode="clip") == own
            member.labels[is_held_out & (member.labels < side)] = LEAK


def _drop_equal_texts(
    cache: Cache, members: list[Member], labels: np.ndarray, settings: PartitionSettings, folder: str
) -> list[str]:
    """With `dedup`, returns the tables that say what each copy matched."""
    # Texts that were read equal draw equal numbers, so only assigned sources and groups can part them.
    can_part_copies = bool(settings.grouped) or len({member.assigned for member in members}) > 1
    is_edited = any(member.chunk.edited for member in members)
    drop_leaks = (can_part_copies or is_edited) and not settings.keep_leaks
    tables = []
    for number, matches in enumerate(_label_copies(cache, members, labels, settings, drop_leaks, can_part_copies)):
        if settings.dedup:
            tables.append(f"{folder}/matches-{number}.table")
            write_matches(cache.path(tables[-1]), [matches])
    return tables


def _label_copies(
    cache: Cache,
    members: list[Member],
    labels: np.ndarray,
    settings: PartitionSettings,
    drop_leaks: bool,
    can_part_copies: bool,
) -> Iterator[Matches]:
    """A leak is equal as it was read, or as it was edited: a filter that trims one copy must not hide it."""
    chunks = [member.chunk for member in members]
    if drop_leaks and can_part_copies and any(chunk.edited for chunk in chunks):
        as_read = [msgspec.structs.replace(chunk, edited=None) for chunk in chunks]
        yield from label_copies(labels, partial(_hashes, cache, as_read), dedup=False, leaks=True)
    if drop_leaks or settings.dedup:
        yield from label_copies(labels, partial(_hashes, cache, chunks), settings.dedup, drop_leaks)


def _hashes(cache: Cache, chunks: list[Chunk]) -> Iterator[np.ndarray]:
    return (read_hashes(cache, chunk) for chunk in chunks)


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
            yield _draws(cache, member, settings)[member.labels <= TEST]

    def apply(thresholds: Thresholds) -> None:
        for member, chunk_draws in zip(hashed, all_draws(), strict=True):
            member.labels[member.labels <= TEST] = thresholds.label(chunk_draws)

    for member in members:
        if member.assigned:
            member.labels[member.labels <= TEST] = PARTITIONS.index(member.assigned)
    thresholds = thresholds_for(settings, lambda name: _draws_kept_in(name, cache, members, settings))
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


def _draws(cache: Cache, member: Member, settings: PartitionSettings) -> np.ndarray:
    return draws(read_group_hashes(cache, member.chunk), settings.seed, "partition")


def _draws_kept_in(partition: str, cache: Cache, members: list[Member], settings: PartitionSettings) -> Draws:
    """The draws of the unassigned documents that would not be dropped as copies if all went to this partition."""
    side = PARTITIONS.index(partition)
    labels = np.concatenate([member.labels for member in members])
    views = np.split(labels, np.cumsum([len(member.labels) for member in members])[:-1])
    hashed = [(member, view) for member, view in zip(members, views, strict=True) if not member.assigned]
    for _, view in hashed:
        view[view <= TEST] = side
    is_outranked = partition == "valid" and any(member.assigned == "test" for member in members)
    drop_leaks = is_outranked and not settings.keep_leaks
    for _ in _label_copies(cache, members, labels, settings, drop_leaks, can_part_copies=is_outranked):
        pass
    return lambda: (_draws(cache, member, settings)[view == side] for member, view in hashed)
