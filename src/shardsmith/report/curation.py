"""Each source's funnel: its records' drop reasons, in the order in which they apply. Keep this light to import."""

from collections.abc import Iterator
from typing import NamedTuple

from shardsmith.store.meta import Meta

BEFORE_FILTERS = ("bad_row", "empty", "where")
AFTER_FILTERS = ("duplicate", "leak", "contaminated")
ENGLISH_FILTERS = ("gopher_quality", "gopher_repetition", "c4", "fineweb")


class Step(NamedTuple):
    reason: str
    dropped: int
    left: int


def funnel(meta: Meta, source: str) -> Iterator[Step]:
    counts = meta["sources"][source]
    order = [*BEFORE_FILTERS, *_filter_names(meta, source), "too_long", *AFTER_FILTERS]

    def rank(reason: str) -> tuple[int, int]:
        step = next((name for name in (reason, filter_of(reason)) if name in order), None)
        return order.index(step) if step else len(order), -counts["dropped"][reason]

    left = counts["read"]
    for reason in sorted(counts["dropped"], key=rank):
        left -= counts["dropped"][reason]
        yield Step(reason, counts["dropped"][reason], left)


def filter_of(reason: str) -> str:
    return reason.partition(".")[0]


def _filter_names(meta: Meta, source: str) -> Iterator[str]:
    config = meta["config"]
    own = next(entry.get("filters") for entry in config["sources"] if entry["name"] == source)
    for entry in config.get("filters", []) if own is None else own:
        if entry["python"]:
            yield f"python.{entry['python'].rpartition(':')[2]}"
        else:
            yield next(name for name, settings in entry.items() if settings)
