"""`shardsmith clean`: free the cache that no existing output folder needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import NAME_LENGTH
from shardsmith.pipeline.build import Build
from shardsmith.store.cache import STAGE_VERSIONS, Cache
from shardsmith.store.files import read_json
from shardsmith.store.locks import lock
from shardsmith.store.meta import read_meta

FOLDERS = ("settings", "text", "hashes", "labels", *STAGE_VERSIONS, *(f"logs/{stage}" for stage in STAGE_VERSIONS))
# Whatever else is in the cache folder is the user's.
OUR_NAMES = re.compile(rf"\.?[0-9a-f]{{{NAME_LENGTH}}}\b")


def clean(configfile: Path | None, dry_run: bool) -> None:
    cache = Cache(Path(read_config([configfile] if configfile else []).cache))
    if not cache.root.is_dir():
        print(f"There is no cache at {cache.root}.")
        return
    with lock(cache.lock_file, busy=f"a run is using the cache {cache.root}: clean it when that run has ended"):
        builds = list(_published_builds(cache))
        needed = {path for build in builds for path in _needed_files(build)}
        entries = [path for name in FOLDERS for path in (cache.root / name).glob("*") if OUR_NAMES.match(path.name)]
        paths = [path for entry in entries for path in (entry, *entry.rglob("*"))]
        unused = [path for path in paths if path.is_file() and needed.isdisjoint((path, *path.parents))]
        # A file that is also linked from elsewhere gives no space back.
        freed = sum(status.st_size for status in map(Path.stat, unused) if status.st_nlink == 1)
        if not dry_run:
            for path in unused:
                path.unlink()
            for folder in sorted(filter(Path.is_dir, paths), reverse=True):
                with suppress(OSError):  # it still holds something
                    folder.rmdir()
    print(f"{'Would free' if dry_run else 'Freed'} {freed / 1e6:,.1f} MB in {len(unused):,} files of {cache.root}.")
    for build in builds:
        print(f"Kept what {build.output} needs.")


def _published_builds(cache: Cache) -> Iterator[Build]:
    for path in sorted((cache.root / "settings").glob("*.json")):
        settings = read_json(path) if OUR_NAMES.match(path.name) else {}
        if settings.get("stage") == "meta":
            # The folder as it was then, and as the config names it now: the whole project may have moved.
            folders = (settings["output"], settings["config"]["output"])
            if path.stem in (_build_in(Path(folder)) for folder in folders):
                yield Build(cache, path.stem)


def _build_in(output: Path) -> str | None:
    try:
        return read_meta(output)["build"]
    except UserError:
        return None


def _needed_files(build: Build) -> Iterator[Path]:
    """All that lets a rerun of the build do nothing, and an edit of it do the least."""
    cache = build.cache
    keys = [build.key, *build.split_keys, *build.baseline_keys, *build.export_keys.values()]
    keys += [build.settings[stage] for stage in ("partition", "tokenizer", "evaluate") if build.settings[stage]]
    manifests = [cache.manifest(cache.settings(key)["stage"], key) for key in keys]
    if build.has_chunks:
        tokenize = build.tokenize_key()
        keys += [tokenize, build.mask_key()]
        manifests += build.mask_manifests()
        yield from (cache.ids(tokenize, chunk["name"]) for chunk in build.chunks)
    yield from map(cache.settings_file, keys)
    for manifest in filter(Path.exists, manifests):
        yield manifest
        yield from (cache.root / file for file in read_json(manifest)["files"])
