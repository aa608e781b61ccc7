"""What differs between two meta files, from causes to effects."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from shardsmith.core.wording import counted
from shardsmith.store.meta import FORMAT_VERSION, InputFacts, Meta, SavedConfig, partitions_of, shards_of, size_of

NO_PART_OF_THE_DATA = ("output", "cache", "sources")  # keys of the config; the sources are compared one by one
TOKENIZER_FACTS = ("name", "commit", "hash", "vocab_size", "special_ids")
COUNTS = ("read", "kept", "repeated", "documents", "dropped", "tokens", "tokens_dropped", "empty_files")


def compare(first: Meta, second: Meta) -> dict[str, list[str]]:
    """A line for each difference, under the title of each section that has any."""
    pairs = _paired_sources(first, second)
    sections = {
        "Config": _config(first, second, pairs),
        "Input files": _inputs(first["inputs"], second["inputs"]) if "inputs" in first and "inputs" in second else (),
        "Tokenizer": _changes(_only(first["tokenizer"], TOKENIZER_FACTS), _only(second["tokenizer"], TOKENIZER_FACTS)),
        "Versions": _changes(_versions(first), _versions(second)),
        "Counts": _counts(first, second, pairs),
        "Shards": _shards(first, second),
    }
    return {title: lines for title, found in sections.items() if (lines := list(found))}


def _paired_sources(first: Meta, second: Meta) -> list[tuple[str | None, str | None]]:
    """By name, and then in order: a source is named after its path by default, and that differs between machines."""
    old, new = list(first["sources"]), list(second["sources"])
    unpaired = (name for name in new if name not in old)
    pairs: list[tuple[str | None, str | None]] = [(name, name if name in new else next(unpaired, None)) for name in old]
    return pairs + [(None, name) for name in unpaired]


def _config(first: Meta, second: Meta, pairs: list[tuple[str | None, str | None]]) -> Iterator[str]:
    old_config, new_config = _with_all_keys(first), _with_all_keys(second)
    old = dict(zip(first["sources"], old_config["sources"], strict=True))
    new = dict(zip(second["sources"], new_config["sources"], strict=True))
    for before, after in pairs:
        if before is None or after is None:
            yield f"source {before or after}: {'added' if before is None else 'removed'}"
        else:
            yield from _changes(old[before], new[after], f"source {after}: ")
    order = [after for before, after in pairs if before and after]
    if order != (new_order := [name for name in new if name in order]):
        yield f"order of sources: {', '.join(order)} → {', '.join(new_order)}"
    keys = [key for key in old_config | new_config if key not in NO_PART_OF_THE_DATA]
    yield from _changes(_only(old_config, keys), _only(new_config, keys))


def _with_all_keys(meta: Meta) -> SavedConfig:
    """An older format lacks the newer keys. They get their defaults, so that only those that a user set differ."""
    if meta["format_version"] == FORMAT_VERSION:
        return meta["config"]
    from shardsmith.config.model import Config

    try:
        return Config.model_validate(meta["config"]).model_dump(mode="json")
    except ValueError:  # this release refuses that config, so it is compared as it stands
        return meta["config"]


def _inputs(old: Mapping[str, InputFacts], new: Mapping[str, InputFacts]) -> Iterator[str]:
    added = defaultdict(list)
    for path in sorted(new.keys() - old.keys(), reverse=True):
        added[new[path]["checksum"]].append(path)
    moved = []
    for path, facts in old.items():
        if path in new:
            # A trial has no checksums.
            checksums = {facts["checksum"], new[path]["checksum"]} - {None}
            if facts["bytes"] != new[path]["bytes"]:
                yield f"{path}: changed, {facts['bytes']:,} → {counted(new[path]['bytes'], 'byte')}"
            elif len(checksums) > 1:
                yield f"{path}: changed, and still {counted(facts['bytes'], 'byte')}"
        elif facts["checksum"] and added[facts["checksum"]]:
            moved.append(f"{path}: the same bytes are at {added[facts['checksum']].pop()}")
        else:
            yield f"{path}: removed, {counted(facts['bytes'], 'byte')}"
    for path in sorted(path for paths in added.values() for path in paths):
        yield f"{path}: added, {counted(new[path]['bytes'], 'byte')}"
    yield from moved


def _versions(meta: Meta) -> dict[str, object]:
    return {"format": meta["format_version"], **meta["versions"]}


def _counts(first: Meta, second: Meta, pairs: list[tuple[str | None, str | None]]) -> Iterator[str]:
    for before, after in pairs:
        old = {} if before is None else _only(first["sources"][before], COUNTS)
        new = {} if after is None else _only(second["sources"][after], COUNTS)
        for key, was, now in _unequal(old, new, absent=0):
            yield f"{after or before}: {key}: {was:,} → {now:,} ({now - was:+,})"


def _shards(first: Meta, second: Meta) -> Iterator[str]:
    for partition in dict.fromkeys([*partitions_of(first), *partitions_of(second)]):
        old, new = (
            [meta["shards"][path]["checksum"] for path in shards_of(meta, partition)] for meta in (first, second)
        )
        if old != new:
            known = set(old)
            changed = f"{sum(shard not in known for shard in new):,} of {counted(len(new), 'shard')} new"
            sizes = f"{size_of(first, partition):,} → {counted(size_of(second, partition), 'row')}"
            is_reordered = sorted(old) == sorted(new)
            yield f"{partition}: {sizes}, {'the same shards in another order' if is_reordered else changed}"


def _only(values: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, was, now in _unequal(old, new, absent=None):
        yield f"{prefix}{key}: {json.dumps(was, ensure_ascii=False)} → {json.dumps(now, ensure_ascii=False)}"


def _unequal(old: Mapping[str, Any], new: Mapping[str, Any], absent: object) -> Iterator[tuple[str, Any, Any]]:
    """Each nested key at which they differ, with both values. `absent` stands in for a value that one lacks."""
    for key in {**old, **new}:
        was, now = old.get(key, absent), new.get(key, absent)
        if isinstance(old.get(key, {}), dict) and isinstance(new.get(key, {}), dict):
            inner = _unequal(old.get(key, {}), new.get(key, {}), absent)
            yield from ((f"{key}.{name}", inner_was, inner_now) for name, inner_was, inner_now in inner)
        elif _is_list_of_sections(was) and _is_list_of_sections(now) and len(was) == len(now):
            places = [f"{key}[{number}]" for number in range(len(was))]
            yield from _unequal(dict(zip(places, was, strict=True)), dict(zip(places, now, strict=True)), absent)
        elif was != now:
            yield key, was, now


def _is_list_of_sections(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)
