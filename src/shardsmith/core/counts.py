"""Nested tallies that jobs gather and the meta file adds up."""

from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict, TypeVar, cast

Counts = dict[str, Any]  # a tally while a stage gathers it: each value is a number, or Counts again


class ChunkAccounts(TypedDict):
    """Where a chunk's documents and tokens went. docs/output.md says what each key means."""

    kept: int
    dropped: dict[str, int]
    documents: dict[str, int]
    tokens: dict[str, int]
    tokens_dropped: dict[str, int]
    document_lengths: dict[str, int]
    span_lengths: NotRequired[dict[str, int]]
    engines: NotRequired[dict[str, int]]
    spelling_special: NotRequired[int]
    repeated: NotRequired[int]
    denoisers: NotRequired[dict[str, dict[str, int]]]


class Accounts(ChunkAccounts):
    """The same for a source, or for all of them, with the records that gave no document."""

    read: int
    empty_files: int


Tally = TypeVar("Tally", bound=Mapping[str, Any])


def add_up(tallies: Iterable[Tally]) -> Tally:
    total: Counts = {}
    for tally in tallies:
        for name, value in tally.items():
            if isinstance(value, dict):
                total[name] = add_up([total.get(name, {}), value])
            else:
                total[name] = total.get(name, 0) + value
    return cast(Tally, total)
