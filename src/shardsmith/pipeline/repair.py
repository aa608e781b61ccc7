"""Snakemake tracks manifests alone. Remove each one whose files are gone or damaged, so that its job runs again."""

import os
from pathlib import Path
from typing import Any

from shardsmith.core.fingerprints import checksum
from shardsmith.export.folder import ExportFolder, stamp_of
from shardsmith.pipeline.build import Build
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json
from shardsmith.store.meta import is_published, read_meta


def repair(build: Build) -> None:
    cache = build.cache
    if not _keep_if_whole(cache, [cache.manifest("split", key) for key in build.split_keys]):
        build.manifest("partition").unlink(missing_ok=True)
    _keep_if_whole(cache, [cache.manifest("tokenizer", key) for key in build.baseline_keys])
    stages = [stage for stage in ("partition", "tokenizer", "evaluate") if build.settings[stage]]
    whole = _keep_if_whole(cache, [build.manifest(stage) for stage in stages])
    if build.has_chunks:
        whole &= repair_shards(build)
    if not (whole and is_published(build.output, build.key)):
        build.receipt.unlink(missing_ok=True)
    meta = read_meta(build.output) if build.export_keys and build.receipt.exists() else None
    for name, key in build.export_keys.items():
        if not (meta and ExportFolder(build.output, name).holds(stamp_of(cache.settings(key), meta))):
            cache.manifest("export", key).unlink(missing_ok=True)


def repair_shards(build: Build) -> bool:
    return _keep_if_whole(build.cache, build.mask_manifests())


def _keep_if_whole(cache: Cache, manifests: list[Path]) -> bool:
    broken = [manifest for manifest in manifests if not _is_whole(cache.root, manifest)]
    for manifest in broken:
        manifest.unlink(missing_ok=True)
    return not broken


def _is_whole(root: Path, path: Path) -> bool:
    try:
        manifest = read_json(path)
        shards = manifest.get("shards", {})
        return all((root / file).exists() for file in manifest["files"]) and all(
            _is_unchanged(path.with_suffix(f".{partition}.arrow"), shard) for partition, shard in shards.items()
        )
    except (FileNotFoundError, ValueError):
        return False


def _is_unchanged(path: Path, shard: dict[str, Any]) -> bool:
    """A published shard is a hard link to this file, so damage to one is damage to both."""
    status = path.stat()
    if status.st_size == shard["bytes"] and status.st_mtime_ns == shard["mtime_ns"]:
        return True
    if checksum(path) != shard["checksum"]:
        return False
    os.utime(path, ns=(status.st_atime_ns, shard["mtime_ns"]))  # so that a copied cache is read only once
    return True
