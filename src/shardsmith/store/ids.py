"""A chunk's bare ids in the cache: a table with a row for each document.

Conversations also have `trained`, a bit for each id. Infilled documents have `pieces`, the lengths of their pieces.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from shardsmith.core.ragged import Ragged
from shardsmith.store.tables import Column, Table, write_table


class IdFacts(msgspec.Struct, frozen=True):
    engines: dict[str, int]  # documents, by the engine that tokenized them
    spelling_special: int = 0  # documents that spell a special token, which stayed text
    rejected: dict[int, str] = {}  # conversations that the chat template could not render, and why


class ChunkIds(NamedTuple):
    ids: Ragged
    trained: np.ndarray | None = None  # a flag for each of `ids.values`
    pieces: Ragged | None = None


def write_ids(path: Path, encoded: ChunkIds, facts: IdFacts) -> None:
    columns: dict[str, Column] = {"ids": encoded.ids}
    if encoded.trained is not None:
        columns["trained"] = np.packbits(encoded.trained)
    if encoded.pieces is not None:
        columns["pieces"] = encoded.pieces
    write_table(path, columns, facts)


def read_ids(path: Path) -> tuple[ChunkIds, IdFacts]:
    table = Table(path)
    ids = table.ragged("ids")
    trained = np.unpackbits(table.array("trained"), count=len(ids.values)).view(bool) if "trained" in table else None
    pieces = table.ragged("pieces") if "pieces" in table else None
    return ChunkIds(ids, trained, pieces), table.facts(IdFacts)
