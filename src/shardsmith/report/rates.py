"""Figures that follow from the meta file's counts."""

from shardsmith.core.counts import Accounts
from shardsmith.core.wording import share
from shardsmith.store.meta import Meta


def mean_span(counts: Accounts) -> float:
    return share(counts["tokens"]["masked"], sum(counts["span_lengths"].values()))


def padding_rate(meta: Meta) -> float:
    """The share of the stored input positions that are padding."""
    padding = meta["total"]["tokens"]["padding"]
    return share(padding, padding + sum(shard["tokens"] for shard in meta["shards"].values()))
