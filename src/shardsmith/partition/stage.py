"""The `partition` job: label every document of every chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shardsmith.core.counts import add_up
from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.labels import PARTITIONS
from shardsmith.partition.copies import label_copies
from shardsmith.partition.shares import Thresholds
from shardsmith.store.cache import Cache
from shardsmith.store.chunks import read_hashes, write_array
from shardsmith.store.files import read_json, write_json


@dataclass
class Chunk:
    entry: dict[str, Any]  # its entry in the manifest
    assigned: str | None
    labels: np.ndarray  # a view of the whole corpus's labels


def run(cache: Cache, threads: int, key: str) -> None:
    settings = cache.settings(key)
    partition = settings["partition"]
    sources = {source["name"]: _gather(cache, source["splits"]) for source in settings["sources"]}
    entries = [
        (entry, source["partition"]) for source in settings["sources"] for entry in sources[source["name"]]["chunks"]
    ]
    if not entries:
        read = sum(source["read"] for source in sources.values())
        raise UserError(
            f"the sources hold no text ({read:,} records read, all empty or bad): check `path` and `column`"
        )

    ends = np.cumsum([entry["documents"] for entry, _ in entries])
    labels = np.empty(ends[-1], np.uint8)
    chunks = [Chunk(*entry, view) for entry, view in zip(entries, np.split(labels, ends[:-1]), strict=True)]
    notes = _assign(cache, chunks, partition, settings["requested"])

    # Equal texts draw equal numbers, so only assigned sources and groups can put one text in two partitions.
    can_leak = partition["group_by"] is not None or len({chunk.assigned for chunk in chunks}) > 1
    drop_leaks = can_leak and not partition["keep_leaks"]
    if drop_leaks or settings["dedup"]:
        names = [chunk.entry["name"] for chunk in chunks]
        label_copies(labels, lambda: (read_hashes(cache.hashes(name)) for name in names), settings["dedup"], drop_leaks)

    for chunk in chunks:
        chunk.entry["labels"] = write_array(cache.labels, chunk.labels)
    files = cache.relative(*(cache.labels(chunk.entry["labels"]) for chunk in chunks))
    write_json(cache.manifest("partition", key), {"sources": sources, "notes": notes, "files": files})


def _gather(cache: Cache, splits: list[str]) -> dict[str, Any]:
    manifests = [read_json(cache.manifest("split", split)) for split in splits]
    return {
        "read": sum(manifest["read"] for manifest in manifests),
        "dropped": add_up(manifest["dropped"] for manifest in manifests),
        "empty_files": sum(manifest["empty_files"] for manifest in manifests),
        "chunks": [chunk for manifest in manifests for chunk in manifest["chunks"]],
    }


def _assign(cache: Cache, chunks: list[Chunk], partition: dict[str, Any], requested: list[str]) -> list[str]:
    """Give each document its partition, and return a note for each partition that had to be filled."""
    hashed = [chunk for chunk in chunks if not chunk.assigned]

    def all_draws() -> Iterator[np.ndarray]:
        for chunk in hashed:
            hashes = read_hashes(cache.hashes(chunk.entry["groups"] or chunk.entry["name"]))
            yield draws(hashes, partition["seed"], "partition")

    def apply(thresholds: Thresholds) -> None:
        for chunk, chunk_draws in zip(hashed, all_draws(), strict=True):
            chunk.labels[:] = thresholds.label(chunk_draws)

    for chunk in chunks:
        if chunk.assigned:
            chunk.labels[:] = PARTITIONS.index(chunk.assigned)
    thresholds = Thresholds.of_shares(partition["valid"], partition["test"])
    apply(thresholds)

    def is_empty(name: str) -> bool:
        return not any(PARTITIONS.index(name) in chunk.labels for chunk in chunks)

    assigned = {chunk.assigned for chunk in chunks}
    wanted = [name for name in requested if name not in assigned and (name == "train" or partition[name])]
    empty = list(filter(is_empty, wanted))
    if empty:
        apply(thresholds.filled(set(map(PARTITIONS.index, wanted)), all_draws()))
    unit = "document" if partition["group_by"] is None else "group"
    filled = (name for name in empty if not is_empty(name))
    return [f"Hashing left {name} empty, so it took the {unit} nearest the threshold." for name in filled]
