"""The meta file's account of the mixture: what was asked for, beside what the shards hold."""

from collections import Counter
from collections.abc import Iterable

from shardsmith.core.wording import share
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages.mix import Measure, Mix
from shardsmith.store.meta import MIX_TOLERANCE, MixedSourceFacts, MixFacts, ShardFacts


def describe_mixture(build: Build, shards: Iterable[ShardFacts]) -> tuple[MixFacts, list[str]]:
    """The facts, and notes for the summary."""
    mix = build[Mix]
    in_shards: Counter[str] = Counter()
    for shard in shards:
        if shard["partition"] == "train":
            in_shards[shard["source"]] += shard["tokens"]
    # Streams are not written yet. Their rows have no masks and no neighbours, so they will be as they were measured.
    as_stream = build[Measure].settings.as_stream
    stored = {name: source.tokens if as_stream else in_shards[name] for name, source in mix.manifest.sources.items()}
    total = sum(stored.values())
    sources = {
        name: MixedSourceFacts(
            share_asked=source.share,
            share_achieved=share(stored[name], total),
            repeats=share(source.tokens, source.available),
            available=source.available,
            tokens=stored[name],
        )
        for name, source in mix.manifest.sources.items()
    }

    notes = []
    if mix.manifest.budget < (mix.settings.tokens or 0):
        notes.append(
            f"A trial cannot fill the budget of {mix.settings.tokens:,} tokens, so it took the most that fits."
        )
    if any(abs(in_shards[name] - tokens) > MIX_TOLERANCE * tokens for name, tokens in stored.items()):
        notes.append(
            f"The mixture counts the one EOS that token streams give each row. The shards hold {in_shards.total():,} "
            "tokens in train: leave out the objective's `add_eos`, `add_bos` and `length` to make the two agree."
        )
    return MixFacts(budget=mix.manifest.budget, tokens=total, sources=sources), notes
