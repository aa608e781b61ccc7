"""A chunk's bare ids in the cache: a table with a row for each document."""

from pathlib import Path

import msgspec

from shardsmith.core.ragged import Ragged
from shardsmith.store.tables import Table, write_table


class IdFacts(msgspec.Struct, frozen=True):
    engines: dict[str, int]  # documents, by the engine that tokenized them
    spelling_special: int = 0  # documents that spell a special token, which stayed text


def write_ids(path: Path, ids: Ragged, facts: IdFacts) -> None:
    write_table(path, {"ids": ids}, facts)


def read_ids(path: Path) -> tuple[Ragged, IdFacts]:
    table = Table(path)
    return table.ragged("ids"), table.facts(IdFacts)
