"""Each source's funnel: its records' drop reasons, in the order in which they apply. Keep this light to import."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from shardsmith.store.meta import Meta

BEFORE_FILTERS = ("bad_row", "empty")
AFTER_FILTERS = ("duplicate", "leak", "contaminated")
ENGLISH_FILTERS = ("gopher_quality", "gopher_repetition", "c4", "fineweb")


class Step(NamedTuple):
    reason: str
    dropped: int
    left: int


def funnel(meta: Meta, source: str) -> Iterator[Step]:
    counts = meta["sources"][source]
    order = [*BEFORE_FILTERS, *_rules(meta, source), "too_long", *AFTER_FILTERS]
    ranks = {reason: order.index(reason) if reason in order else len(order) for reason in counts["dropped"]}
    left = counts["read"]
    for reason in sorted(counts["dropped"], key=ranks.__getitem__):
        left -= counts["dropped"][reason]
        yield Step(reason, counts["dropped"][reason], left)


def filter_of(reason: str) -> str:
    return reason.partition(".")[0]


def by_filter(dropped: dict[str, int]) -> dict[str, int]:
    """The counts with each filter's rules added up."""
    totals: Counter[str] = Counter()
    for reason, count in dropped.items():
        totals[filter_of(reason)] += count
    return dict(totals)


def _rules(meta: Meta, source: str) -> Iterator[str]:
    """A filter's settings are listed in the order in which it applies them."""
    config = meta["config"]
    own = next(entry for entry in config["sources"] if entry["name"] == source)
    yield from (f"where.{column}" for column in own.get("where", ()))
    for entry in config.get("filters", ()) if own.get("filters") is None else own["filters"]:
        if entry["python"]:
            yield f"python.{entry['python'].rpartition(':')[2]}"
        elif entry["language"]:
            yield "language"
        else:
            name = next(name for name, settings in entry.items() if settings)
            yield from (f"{name}.{key}" for key in (*entry[name], "empty"))
