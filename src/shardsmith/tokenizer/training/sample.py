"""The text to train on: each source's share of a budget, measured in bytes."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardsmith.config.training import Training
from shardsmith.core.errors import UserError
from shardsmith.core.labels import TEST, TRAIN, VALID
from shardsmith.core.mixing import shares
from shardsmith.tokenizer.training.documents import StoredSource, lowest_draws
from shardsmith.tokenizer.training.words import Texts

# A source with no held-out documents keeps its highest draws, a twentieth, out of the sample, to be evaluated on.
SPARED_FROM = 2**64 // 20 * 19
# ...unless it has so few that one would be missed.
LEAST_TO_SPARE = 20


@dataclass(frozen=True)
class Pool:
    """The documents of one source that the sample may hold."""

    source: StoredSource
    seed: int
    train_bytes: int
    bytes: int  # less what is spared
    spares: bool

    @classmethod
    def of(cls, source: StoredSource, seed: int) -> "Pool":
        held_out = count = train_bytes = unspared_bytes = 0
        for documents in source.documents(seed, "training"):
            train = documents[documents["label"] == TRAIN]
            held_out += int(np.isin(documents["label"], (VALID, TEST)).sum())
            count += len(train)
            train_bytes += int(train["bytes"].sum())
            unspared_bytes += int(train["bytes"][train["draw"] < SPARED_FROM].sum())
        spares = not held_out and count >= LEAST_TO_SPARE and unspared_bytes > 0
        return cls(source, seed, train_bytes, unspared_bytes if spares else train_bytes, spares)

    def documents(self) -> Iterator[np.ndarray]:
        for documents in self.source.documents(self.seed, "training"):
            train = documents[documents["label"] == TRAIN]
            yield train[train["draw"] < SPARED_FROM] if self.spares else train


@dataclass(frozen=True)
class Portion:
    """One source's part of the sample: its documents in the order of their draws, round and round until `bytes`."""

    pool: Pool
    share: float
    documents: np.ndarray
    bytes: int

    def texts(self) -> Texts:
        source = self.pool.source
        rounds, rest = divmod(self.bytes, self.pool.bytes)
        whole = int(np.searchsorted(np.cumsum(self.documents["bytes"]), rest, side="right"))
        yield from ((texts, rounds + 1) for texts in source.texts(self.documents[:whole]))
        if rounds:
            yield from ((texts, rounds) for texts in source.texts(self.documents[whole:]))
        # The last document is cut short, or a long one would carry its source past its share.
        if rest := rest - int(self.documents["bytes"][:whole].sum()):
            last = next(source.texts(self.documents[whole : whole + 1]))[0]
            yield pa.array([last.as_buffer()[:rest].to_pybytes().decode(errors="ignore")], pa.large_string()), 1


def draw_sample(
    sources: Mapping[str, StoredSource], source_weights: Mapping[str, float | None], training: Training
) -> dict[str, Portion]:
    """A portion for each source that has train documents. No text is read."""
    pools = {name: pool for name, source in sources.items() if (pool := Pool.of(source, training.seed)).bytes}
    if not pools:
        raise UserError("there are no train documents to train a tokenizer on: check `sources` and `partition`")
    weights = [source_weights[name] for name in pools]
    asked = shares([pool.train_bytes for pool in pools.values()], weights, training.alpha)
    if not asked.any():
        raise UserError(
            "every source that has train documents has `weight: 0`, so no tokenizer can be trained: raise one"
        )
    available = sum(pool.bytes for pool, share in zip(pools.values(), asked, strict=True) if share)

    budget = min(round(training.max_mb * 1e6), available)
    # One more than the cap, to tell a source that passes it from one that just fits.
    candidates = [
        lowest_draws(pool.documents(), training.max_documents + 1, share * budget + 1)
        for pool, share in zip(pools.values(), asked, strict=True)
    ]
    starts = [np.cumsum(documents["bytes"]) - documents["bytes"] for documents in candidates]

    def documents_needed(total: int) -> list[int]:
        return [int(np.searchsorted(start, round(share * total))) for start, share in zip(starts, asked, strict=True)]

    # Under the cap on documents, all sources shrink together and so keep their shares.
    budget = bisect_right(range(1, budget + 1), training.max_documents, key=lambda total: sum(documents_needed(total)))
    return {
        name: Portion(pools[name], float(share), documents[:count], round(share * budget))
        for name, share, documents, count in zip(pools, asked, candidates, documents_needed(budget), strict=True)
    }
