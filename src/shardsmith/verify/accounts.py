"""Check that the meta file's counts add up, and that they describe the rows that were found."""

from collections.abc import Iterator

from shardsmith.core.counts import Accounts, Counts, add_up
from shardsmith.core.fingerprints import name_of
from shardsmith.core.labels import PARTITIONS
from shardsmith.store.meta import Meta, shards_of, size_of


def check_accounts(meta: Meta) -> Iterator[str]:
    paths = {name: shards_of(meta, name) for name in PARTITIONS}
    for name in PARTITIONS:
        shards = {path: shard for path, shard in meta["shards"].items() if shard["partition"] == name}
        for path in sorted(shards.keys() ^ set(paths[name])):
            yield f"`{name}` and `shards` disagree about {path}"
        size, rows = size_of(meta, name), sum(shard["rows"] for shard in shards.values())
        if size != rows:
            yield f"{name}_size is {size:,}, but the rows of its shards add up to {rows:,}"
    if meta["content"] != name_of([paths, meta["tokenizer"]["hash"]]):
        yield "`content` is not the hash of the shards and the tokenizer that it lists"
    for name, counts in meta["sources"].items():
        yield from (f"source {name}: {problem}" for problem in _unbalanced(counts))
    if meta["total"] != add_up(meta["sources"].values()):
        yield "`total` is not the sum of `sources`"


def _unbalanced(counts: Accounts) -> Iterator[str]:
    tokens = {"read": 0, "kept": 0} | counts["tokens"]
    balances = [
        ("records read", counts["read"], "kept or dropped", counts["kept"] + sum(counts["dropped"].values())),
        ("tokens read", tokens["read"], "kept or dropped", tokens["kept"] + sum(counts["tokens_dropped"].values())),
        ("documents kept", counts["kept"], "in partitions", sum(counts["documents"].values())),
        ("documents kept", counts["kept"], "in `document_lengths`", sum(counts["document_lengths"].values())),
    ]
    for whole_name, whole, parts_name, parts in balances:
        if whole != parts:
            yield f"{whole:,} {whole_name}, but {parts:,} {parts_name}"


def compare_tallies(meta: Meta, found: dict[str, Counts]) -> Iterator[str]:
    """`found` has the tally of each sound shard. A source with another kind of shard cannot be compared."""
    paths: dict[str, list[str]] = {name: [] for name in meta["sources"]}
    for path, shard in meta["shards"].items():
        paths[shard["source"]].append(path)
    for name, counts in meta["sources"].items():
        if not all(path in found for path in paths[name]):
            continue
        tally = add_up(found[path] for path in paths[name])
        where = paths[name][0] if len(paths[name]) == 1 else "its shards"
        if tally.get("denoisers") != counts.get("denoisers"):
            yield f"source {name}: `denoisers` differs from what was found in {where}"
        for group in ("tokens", "span_lengths"):
            for key, count in tally.get(group, {}).items():
                if count != (stated := counts[group].get(key, 0)):
                    yield f"source {name}: {group}.{key} is {stated:,}, but {count:,} were found in {where}"
                    break
