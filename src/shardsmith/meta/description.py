"""Put the meta file together from the jobs' manifests."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shardsmith.core.counts import add_up
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import NAME_LENGTH, name_of
from shardsmith.core.labels import PARTITIONS
from shardsmith.pipeline.build import Build
from shardsmith.store.files import read_json
from shardsmith.store.meta import FORMAT_VERSION
from shardsmith.store.vocabulary import Vocabulary

LIBRARIES = ("shardsmith", "snakemake", "transformers", "tokenizers", "gigatoken", "tokie", "pyarrow", "numpy")
NOTHING_KEPT: dict[str, Any] = {"kept": 0, "documents": {}, "tokens": {}, "tokens_dropped": {}, "document_lengths": {}}


def describe(build: Build) -> tuple[Any, dict[str, Path]]:
    """The meta file, all but its `files`, and the cached file behind each of its shards."""
    sources, shards, cached = _gather(build)
    total = add_up(sources.values())
    paths = {name: [path for path, shard in shards.items() if shard["partition"] == name] for name in PARTITIONS}
    for name in build.config.requested_partitions:
        if not paths[name]:
            raise UserError(_why_empty(build, name, total))

    meta: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name in PARTITIONS:
        if paths[name] or name != "test":
            meta |= {name: paths[name], f"{name}_size": sum(shards[path]["rows"] for path in paths[name])}
    meta |= {"shards": shards, "sources": sources, "total": total, "notes": build.partition["notes"]}
    meta["tokenizer"] = _describe_tokenizer(build)
    if build.settings["evaluate"]:
        meta["evaluation"] = read_json(build.manifest("evaluate"))["results"]
    meta["config"] = build.settings["config"]
    meta["versions"] = {library: version(library) for library in LIBRARIES}
    meta["content"] = name_of([paths, meta["tokenizer"]["hash"]])
    meta["build"] = build.key
    return meta, cached


def _gather(build: Build) -> tuple[dict[str, Any], dict[str, Any], dict[str, Path]]:
    sources, shards, cached = {}, {}, {}
    mask = build.mask_key()
    copies: Counter[str] = Counter()
    for name, source in build.partition["sources"].items():
        tallies = [{count: source[count] for count in ("read", "dropped", "empty_files")}, NOTHING_KEPT]
        for chunk in source["chunks"]:
            manifest = read_json(build.cache.mask_manifest(mask, chunk["name"], chunk["labels"]))
            tallies.append(manifest["counts"])
            for partition, shard in manifest["shards"].items():
                stem = f"{partition}/{shard['checksum'][:NAME_LENGTH]}"
                copies[stem] += 1
                path = f"{stem}.arrow" if copies[stem] == 1 else f"{stem}-{copies[stem]}.arrow"
                facts = {fact: shard[fact] for fact in ("rows", "tokens", "bytes", "checksum")}
                shards[path] = {"partition": partition, "source": name, **facts}
                cached[path] = build.cache.shard(mask, chunk["name"], chunk["labels"], partition)
        sources[name] = add_up(tallies)
    return sources, shards, cached


def _describe_tokenizer(build: Build) -> dict[str, Any]:
    vocabulary = Vocabulary.load(build.tokenizer_folder)
    return {
        **{key: value for key, value in build.tokenizer.items() if key != "files"},
        "engine": build.tokenizer["engine"] if build.config.tokenizer.engine == "auto" else "tokenizers",
        "path": f"tokenizer/{build.tokenizer['hash']}",
        "vocab_size": vocabulary.size,
        "special_ids": {role: getattr(vocabulary, role) for role in ("pad", "bos", "eos", "unk", "mask")},
    }


def _why_empty(build: Build, partition: str, total: dict[str, Any]) -> str:
    dropped = ", ".join(f"{count:,} as {reason}" for reason, count in total["dropped"].items())
    cures = ["add more distinct texts"]
    if total["dropped"].keys() & {"min_tokens", "max_unknown", "overflow"}:
        cures.append("loosen the objective's filters")
    if "leak" in total["dropped"]:
        cures.append("set partition.keep_leaks")
    shares = build.config.partition.model_dump(include={"valid", "test"})
    if partition == "train" and any(shares.values()):
        cures.append("lower partition.valid and partition.test")
    elif shares.get(partition):
        cures.append(f"set partition.{partition} to 0")
    return (
        f"{partition} would have no rows, so nothing was published. Records read: {total['read']:,}; kept for other "
        f"partitions: {total['kept']:,}; dropped: {dropped or 'none'}. To cure it, {', or '.join(cures)}"
    )
