"""The `partition` stage's task: label every document of every chunk."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.labels import LABELS, PARTITIONS
from shardsmith.partition.copies import label_copies
from shardsmith.partition.settings import PartitionSettings
from shardsmith.partition.shares import Thresholds
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import Chunk, StreamManifest
from shardsmith.store.labels import LabelledChunk, LabelledSource, PartitionManifest, write_labels
from shardsmith.store.segments import read_group_hashes, read_hashes


@dataclass
class Member:
    """A chunk, while its documents are being labelled."""

    chunk: Chunk
    source: str
    assigned: str | None
    labels: np.ndarray  # a view of the whole corpus's labels


def label_documents(
    cache: Cache, settings: PartitionSettings, sources: Mapping[str, Sequence[StreamManifest]], folder: str
) -> PartitionManifest:
    """The tables of labels go in `folder`."""
    chunks = [(chunk, name) for name, streams in sources.items() for stream in streams for chunk in stream.chunks]
    if not chunks:
        read = sum(stream.read for streams in sources.values() for stream in streams)
        raise UserError(
            f"the sources hold no text ({read:,} records read, all empty or bad): check `path` and `column`"
        )

    ends = np.cumsum([chunk.documents for chunk, _ in chunks])
    labels = np.empty(ends[-1], np.uint8)
    members = [
        Member(chunk, name, settings.assigned[name], view)
        for (chunk, name), view in zip(chunks, np.split(labels, ends[:-1]), strict=True)
    ]
    notes = _assign(cache, members, settings)

    # Equal texts draw equal numbers, so only assigned sources and groups can put one text in two partitions.
    can_leak = settings.grouped or len({member.assigned for member in members}) > 1
    drop_leaks = can_leak and not settings.keep_leaks
    if drop_leaks or settings.dedup:
        label_copies(labels, lambda: (read_hashes(cache, chunk) for chunk, _ in chunks), settings.dedup, drop_leaks)

    labelled = {name: _counted(streams) for name, streams in sources.items()}
    for member in members:
        table = write_labels(cache, folder, member.labels, LABELS)
        labelled[member.source].chunks.append(LabelledChunk(member.chunk, table))
    return PartitionManifest(labelled, notes)


def _counted(streams: Sequence[StreamManifest]) -> LabelledSource:
    return LabelledSource(
        chunks=[],
        read=sum(stream.read for stream in streams),
        dropped=dict(sum((Counter(stream.dropped) for stream in streams), Counter())),
        empty_files=sum(stream.empty_files for stream in streams),
    )


def _assign(cache: Cache, members: list[Member], settings: PartitionSettings) -> list[str]:
    """Give each document its partition, and return a note for each partition that had to be filled."""
    hashed = [member for member in members if not member.assigned]

    def all_draws() -> Iterator[np.ndarray]:
        return (draws(read_group_hashes(cache, member.chunk), settings.seed, "partition") for member in hashed)

    def apply(thresholds: Thresholds) -> None:
        for member, chunk_draws in zip(hashed, all_draws(), strict=True):
            member.labels[:] = thresholds.label(chunk_draws)

    for member in members:
        if member.assigned:
            member.labels[:] = PARTITIONS.index(member.assigned)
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
