"""`shardsmith clean`: free the cache that no existing output folder needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import NAME_LENGTH
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages import STAGES
from shardsmith.store.cache import Cache, is_ours
from shardsmith.store.locks import lock
from shardsmith.store.manifests import find_manifest
from shardsmith.store.meta import read_meta
from shardsmith.store.plans import Publication

OUR_NAMES = re.compile(rf"\.?[0-9a-f]{{{NAME_LENGTH}}}\b")


def clean(configfile: Path | None, dry_run: bool) -> None:
    cache = Cache(Path(read_config([configfile] if configfile else []).cache))
    if not is_ours(cache.store):
        print(f"There is no cache at {cache.root}.")
        return
    with lock(cache.lock_file, busy=f"a run is using the cache {cache.root}: clean it when that run has ended"):
        publications = dict(_publications(cache))
        needed = {*publications, *(path for one in publications.values() for path in _needed_files(cache, one))}
        folders = {cache.path(stage.folder_name()) for stage in STAGES.values()}
        entries = [path for folder in folders for path in folder.glob("*") if OUR_NAMES.match(path.name)]
        entries += filter(is_ours, cache.logs.glob("*/"))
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
    for publication in publications.values():
        print(f"Kept what {Path(publication.plan.output)} needs.")


def _publications(cache: Cache) -> Iterator[tuple[Path, Publication]]:
    """Those whose output folder still holds their data set, each with the path of its record."""
    for path in sorted(cache.path("meta").glob("*.json")):
        found = find_manifest(path, Publication)
        # The folder as it was then, and as the config names it now: the whole project may have moved.
        if found and path.stem in (_build_in(Path(found.output)), _build_in(Path(found.plan.output))):
            yield path, found


def _needed_files(cache: Cache, publication: Publication) -> Iterator[Path]:
    """Those listed as it was published, which the plan may no longer lead to, and those written since."""
    yield from map(cache.path, publication.files)
    yield from Build(msgspec.structs.replace(publication.plan, cache=str(cache.root))).files()


def _build_in(output: Path) -> str | None:
    try:
        return read_meta(output)["build"]
    except UserError:
        return None
