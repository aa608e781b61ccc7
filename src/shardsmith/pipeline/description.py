"""Put the meta file together from the stages' manifests."""

from collections import Counter
from pathlib import Path

import msgspec

from shardsmith.core.counts import Accounts, ChunkAccounts, add_up
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import NAME_LENGTH, name_of
from shardsmith.core.labels import PARTITIONS
from shardsmith.core.wording import counted
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.mixture import describe_mixture
from shardsmith.pipeline.provenance import describe_inputs, index_provenance
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.evaluate import Evaluate
from shardsmith.pipeline.stages.mask import Mask
from shardsmith.pipeline.stages.mix import Mix
from shardsmith.pipeline.stages.partition import Partition
from shardsmith.pipeline.stages.tokenizer import PrepareTokenizer
from shardsmith.store.masked import CachedShard
from shardsmith.store.meta import FORMAT_VERSION, MOST_FILES_IN_A_FOLDER, Meta, ShardFacts, TokenizerFacts
from shardsmith.store.tokenizers import StoredTokenizer
from shardsmith.store.vocabulary import Vocabulary

Originals = dict[str, tuple[Path, str]]  # for a path in the output folder, the cached file and its checksum


def describe(build: Build, key: str, stored: StoredTokenizer, code_files: list[str]) -> tuple[Meta, Originals]:
    """The meta file, all but its lists of files; and the files that it names after their content."""
    sources, cached = _gather(build)
    total = add_up(sources.values())
    shards: dict[str, ShardFacts] = {}
    originals: Originals = {}
    for path, (source, partition, shard) in zip(_paths(cached), cached, strict=True):
        shards[path] = ShardFacts(
            partition=partition,
            source=source,
            rows=shard.rows,
            tokens=shard.tokens,
            bytes=shard.bytes,
            checksum=shard.checksum,
        )
        originals[path] = build.cache.path(shard.file), shard.checksum
    paths = {name: [path for path, shard in shards.items() if shard["partition"] == name] for name in PARTITIONS}
    sizes = {name: sum(shards[path]["rows"] for path in paths[name]) for name in PARTITIONS}
    for name in build[Partition].settings.requested:
        if not paths[name]:
            raise UserError(_why_empty(build, name, total))

    tokenizer = _describe_tokenizer(build, stored, total)
    for name, checksum in stored.checksums.items():
        originals[f"{tokenizer['path']}/{name}"] = build.cache.path(stored.folder) / name, checksum
    index, provenance = index_provenance(build, shards, f"meta/{key}")
    originals |= {path: (build.cache.path(file.path), file.checksum) for path, file in provenance.items()}
    config = msgspec.json.decode(build.plan.config)
    if revision := config["tokenizer"]["revision"]:
        tokenizer["revision"] = revision
    config["tokenizer"]["revision"] = tokenizer["commit"] or config["tokenizer"]["revision"]
    meta = Meta(
        format_version=FORMAT_VERSION,
        train=paths["train"],
        train_size=sizes["train"],
        valid=paths["valid"],
        valid_size=sizes["valid"],
        test=paths["test"],
        test_size=sizes["test"],
        shards=shards,
        sources=sources,
        total=total,
        notes=build[Partition].manifest.notes,
        tokenizer=tokenizer,
        config=config,
        inputs=describe_inputs(build, code_files),
        provenance=index,
        versions={name: version for stage in build.plan.stages.values() for name, version in stage.versions.items()},
        content=name_of([paths, tokenizer["hash"]]),
        build=key,
        files=[],
    )
    if not paths["test"]:
        del meta["test"], meta["test_size"]
    if limit := config["limit"]:
        meta["limit"] = limit
        trial = (
            f"This is a trial run on the first {counted(limit, 'record')} of each source: remove `limit` to read all."
        )
        meta["notes"] = [trial, *meta["notes"]]
    if (evidence := build[Partition].manifest.evidence) and evidence.benchmarks:
        meta["benchmarks"] = evidence.benchmarks
    if Mix in build:
        meta["mix"], notes = describe_mixture(build, shards.values())
        meta["notes"] = [*meta["notes"], *notes]
    if Evaluate in build:
        meta["evaluation"] = build[Evaluate].manifest.comparison
    return meta, originals


def _gather(build: Build) -> tuple[dict[str, Accounts], list[tuple[str, str, CachedShard]]]:
    """Each source's counts, and each shard with its source and partition."""
    sources: dict[str, Accounts] = {}
    shards, mask = [], build[Mask]
    for name, source in mask.sources.items():
        manifests = [mask.manifest(mask.task_for(name, chunk)) for chunk in source.chunks]
        no_document = ChunkAccounts(
            kept=0, dropped=source.dropped, documents={}, tokens={}, tokens_dropped={}, document_lengths={}
        )
        counts = add_up([no_document, *(manifest.counts for manifest in manifests)])
        sources[name] = {"read": source.read, "empty_files": source.empty_files, **counts}
        shards += [(name, partition, shard) for manifest in manifests for partition, shard in manifest.shards.items()]
    return sources, shards


def _paths(shards: list[tuple[str, str, CachedShard]]) -> list[str]:
    """Each shard is named after its checksum. Equal shards are numbered, and very many go in subfolders."""
    in_partition = Counter(partition for _, partition, _ in shards)
    copies: Counter[str] = Counter()
    paths = []
    for _, partition, shard in shards:
        folder = partition if in_partition[partition] <= MOST_FILES_IN_A_FOLDER else f"{partition}/{shard.checksum[:2]}"
        stem = f"{folder}/{shard.checksum[:NAME_LENGTH]}"
        copies[stem] += 1
        paths.append(f"{stem}.arrow" if copies[stem] == 1 else f"{stem}-{copies[stem]}.arrow")
    return paths


def _describe_tokenizer(build: Build, stored: StoredTokenizer, total: Accounts) -> TokenizerFacts:
    tokenize = build[Tokenize]
    vocabulary = Vocabulary.load(build[PrepareTokenizer].folder)
    facts = TokenizerFacts(
        hash=stored.hash,
        name=stored.name,
        commit=stored.commit,
        engine=next((engine for engine in total["engines"] if engine != "tokenizers"), "tokenizers"),
        path=f"tokenizer/{stored.hash}",
        vocab_size=vocabulary.size,
        special_ids={role: getattr(vocabulary, role) for role in ("pad", "bos", "eos", "unk", "mask")},
        max_length=vocabulary.max_length,
    )
    if stored.training:
        facts["training"] = stored.training
    if tokenize.engine != tokenize.settings.engine:
        facts["engine_withdrawn"] = True
    return facts


def _why_empty(build: Build, partition: str, total: Accounts) -> str:
    dropped = ", ".join(f"{count:,} as {reason}" for reason, count in total["dropped"].items())
    cures = ["add more distinct texts"]
    if total["dropped"].keys() & {"min_tokens", "max_unknown", "overflow"}:
        cures.append("loosen the objective's filters")
    if any("." in reason or reason == "language" for reason in total["dropped"]):
        cures.append("loosen `where` and `filters`")
    if build.config.limit:
        cures.append("raise `limit`")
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
