"""Draw a few rows of a published data set, and decode them."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from shardsmith.core.ragged import Rows
from shardsmith.core.wording import counted
from shardsmith.report.decoding import DecodedRow, Decoder, decode_row
from shardsmith.rows.builder import RowBuilder, builder_for
from shardsmith.store.meta import Meta, shards_of
from shardsmith.store.outputs import fetched
from shardsmith.store.shards import read_shard
from shardsmith.store.vocabulary import Vocabulary


class Sample(NamedTuple):
    source: str
    shard: str
    number: int  # in the shard, from 0
    row: DecodedRow
    partition: str
    number_in_partition: int  # as `load` and `trace` count

    @property
    def caption(self) -> str:
        extras = {"masked": self.row.masked, "trained": self.row.trained, "padding": self.row.padding}
        sizes = [counted(self.row.ids, "id"), *(f"{count:,} {name}" for name, count in extras.items() if count)]
        in_partition = f"row {self.number_in_partition} of {self.partition}"
        return f"{self.shard}, row {self.number:,}: {', '.join(sizes)}; {in_partition}"


def builder_of(output: Path, meta: Meta) -> RowBuilder:
    return builder_for(meta["config"]["objective"], Vocabulary.load(output / meta["tokenizer"]["path"]))


def legend(builder: RowBuilder, meta: Meta) -> dict[str, str]:
    """What each kind of fragment means. Plain text needs no legend."""
    trained = {"trained": "trained"} if meta["total"]["tokens"].get("trained") else {}
    return trained | builder.legend | {"special": "special token"}


def draw_samples(
    output: Path, meta: Meta, builder: RowBuilder, partition: str, *, count: int, seed: int, most_tokens: int
) -> Iterator[Sample]:
    return read_samples(output, meta, builder, _places(meta, partition, count, random.Random(seed)), most_tokens)


def read_samples(
    output: Path, meta: Meta, builder: RowBuilder, places: Iterable[tuple[str, int]], most_tokens: int
) -> Iterator[Sample]:
    """Each place is a shard and a row in it."""
    decoder = Decoder(output / meta["tokenizer"]["path"])
    for shard, number in places:
        row = decode_row(_read_row(fetched(output, shard), number), builder, decoder, most_tokens)
        facts = meta["shards"][shard]
        paths = shards_of(meta, facts["partition"])
        earlier = sum(meta["shards"][path]["rows"] for path in paths[: paths.index(shard)])
        yield Sample(facts["source"], shard, number, row, facts["partition"], earlier + number)


def _places(meta: Meta, partition: str, count: int, rng: random.Random) -> Iterator[tuple[str, int]]:
    """Distinct rows, from each source in turn so that a small one is seen too."""
    sources: dict[str, dict[str, int]] = {}
    for path in shards_of(meta, partition):
        shard = meta["shards"][path]
        sources.setdefault(shard["source"], {})[path] = shard["rows"]
    draws = [_draw(shards, count, rng) for shards in sources.values()]
    rng.shuffle(draws)
    return islice(filter(None, chain.from_iterable(zip_longest(*draws))), count)


def _draw(shards: dict[str, int], count: int, rng: random.Random) -> Iterator[tuple[str, int]]:
    total = sum(shards.values())
    return (place_among(shards, number) for number in rng.sample(range(total), min(count, total)))


def place_among(shards: dict[str, int], number: int) -> tuple[str, int]:
    """The shard that holds that row of them all, and the row's number in it. `shards` gives each one's rows."""
    for path, rows in shards.items():
        if number < rows:
            return path, number
        number -= rows
    raise IndexError(number)


def _read_row(shard: Path, number: int) -> Rows:
    for rows in read_shard(shard):
        if number < len(rows["input_ids"]):
            return {name: column.slice(number, number + 1) for name, column in rows.items()}
        number -= len(rows["input_ids"])
    raise ValueError(f"{shard} has fewer rows than the meta file says")
