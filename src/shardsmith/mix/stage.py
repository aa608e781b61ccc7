"""The `mix` stage's task: give every training document of every chunk its number of copies."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np

from shardsmith.core.draws import draws
from shardsmith.core.errors import UserError
from shardsmith.core.labels import TRAIN
from shardsmith.mix.budget import divide_budget
from shardsmith.mix.copies import choose_copies
from shardsmith.mix.settings import MixSettings
from shardsmith.store.cache import Cache
from shardsmith.store.labels import LabelledChunk, read_labels
from shardsmith.store.mixture import (
    Copies,
    MixedSource,
    MixManifest,
    SizeFacts,
    read_size_facts,
    read_sizes,
    write_copies,
)
from shardsmith.store.segments import read_hashes

# `mask` remembers the document behind each piece of each row, over all passes of a chunk.
MOST_REPEATED_PIECES = 8_000_000

MeasuredChunk = tuple[LabelledChunk, str]  # with the table of its sizes, which a source of weight 0 does without


def mix_sources(
    cache: Cache, settings: MixSettings, sources: Mapping[str, Sequence[MeasuredChunk]], folder: str
) -> MixManifest:
    """`sources` are those that are trained on. The tables of copies go in `folder`."""
    facts = {
        name: [read_size_facts(cache, sizes) for _, sizes in chunks if settings.weights[name] != 0]
        for name, chunks in sources.items()
    }
    available = {name: sum(chunk.tokens for chunk in chunks) for name, chunks in facts.items()}
    budget, shares = divide_budget(settings, available)
    mixed = {}
    for name, chunks in sources.items():
        if wanted := budget * shares[name]:
            _refuse_huge_chunk(name, facts[name], ceil(wanted / available[name]))
            chosen = _chosen(cache, chunks, facts[name], wanted, settings.seed)
        else:
            chosen = ((Copies(np.zeros(labelled.chunk.documents, np.uint8)), 0.0) for labelled, _ in chunks)
        tables, tokens = [], 0.0
        for (labelled, _), (copies, stored) in zip(chunks, chosen, strict=True):
            is_train = read_labels(cache, labelled).codes == TRAIN
            is_unchanged = not copies.cut and (copies.counts[is_train] == 1).all()
            tables.append(None if is_unchanged else write_copies(cache, folder, copies))
            tokens += stored
        mixed[name] = MixedSource(shares[name], round(available[name]), round(tokens), tables)
    return MixManifest(budget, mixed)


def _chosen(
    cache: Cache, chunks: Sequence[MeasuredChunk], facts: Sequence[SizeFacts], wanted: float, seed: int
) -> Iterator[tuple[Copies, float]]:
    def read() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for labelled, sizes in chunks:
            yield draws(read_hashes(cache, labelled.chunk), seed, "mix"), read_sizes(cache, sizes)

    chosen = choose_copies(read, sum(chunk.tokens for chunk in facts), wanted, facts[0].can_cut)
    for (_, sizes), (copies, tokens) in zip(chunks, chosen, strict=True):
        # A document that the objective drops is handed on once, to be counted under the objective's own reason.
        copies.counts[read_sizes(cache, sizes) == 0] = 1
        yield copies, tokens


def _refuse_huge_chunk(source: str, chunks: Sequence[SizeFacts], passes: int) -> None:
    pieces = passes * max(chunk.pieces for chunk in chunks)
    if passes > 1 and pieces > MOST_REPEATED_PIECES:
        fitting_mb = max(chunk.bytes for chunk in chunks) / 1e6 * MOST_REPEATED_PIECES / pieces
        raise UserError(
            f"{passes:,} passes over a chunk of the source {source} would make {pieces:,} pieces of rows, and one job "
            f"holds {MOST_REPEATED_PIECES:,}: set `chunk_mb` to {fitting_mb / 2:.1g} or less"
        )
