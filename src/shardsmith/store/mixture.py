"""What `measure` and `mix` leave: for each document of a chunk, its size in the shards and its number of copies."""

from typing import TYPE_CHECKING, NamedTuple

import msgspec

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.store.cache import Cache, key_of

if TYPE_CHECKING:
    import numpy as np


class SizeFacts(msgspec.Struct, frozen=True):
    """Of one pass over a chunk's training documents."""

    tokens: float
    pieces: int  # into which rows cut them
    bytes: int  # of the chunk's text
    can_cut: bool  # conversations and infilled documents are stored whole or not at all


class Copies(NamedTuple):
    counts: "np.ndarray"  # for each document; only those of training documents mean anything
    cut: tuple[int, float] | None = None  # a document of which one copy is cut short, and the share of it that stays


class MixedSource(msgspec.Struct, frozen=True):
    share: float  # that was asked for
    available: int  # tokens, in one pass
    tokens: int  # in the copies
    copies: list[str | None]  # a table for each chunk, or None where each training document is stored once


class MixManifest(msgspec.Struct, frozen=True):
    budget: int
    sources: dict[str, MixedSource]  # those that are trained on


def write_sizes(cache: Cache, table: str, sizes: "np.ndarray", facts: SizeFacts) -> None:
    from shardsmith.store.tables import write_table

    write_table(cache.path(table), {"sizes": sizes}, facts)


def read_sizes(cache: Cache, table: str) -> "np.ndarray":
    from shardsmith.store.tables import Table

    return Table(cache.path(table)).array("sizes")


def read_size_facts(cache: Cache, table: str) -> SizeFacts:
    from shardsmith.store.tables import Table

    return Table(cache.path(table)).facts(SizeFacts)


def write_copies(cache: Cache, folder: str, copies: Copies) -> str:
    """The table is named after its content."""
    from shardsmith.store.tables import narrowed, write_table

    counts = narrowed(copies.counts)
    table = f"{folder}/{key_of(name_of_bytes(counts.view('u1').data), copies.cut)}.table"
    write_table(cache.path(table), {"counts": counts}, copies.cut)
    return table


def read_copies(cache: Cache, table: str) -> Copies:
    from shardsmith.store.tables import Table

    opened = Table(cache.path(table))
    return Copies(opened.array("counts"), opened.facts(tuple[int, float] | None))  # type: ignore[arg-type]
