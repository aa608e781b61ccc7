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
        publications = list(_publications(cache))
        needed = {path for _, one in publications for path in _needed_files(cache, one)}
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
    for output, _ in publications:
        print(f"Kept what {output} needs.")


def _publications(cache: Cache) -> Iterator[tuple[Path, Publication]]:
    """Those whose output folder still holds their data set, each with that folder."""
    for path in sorted(cache.path("meta").glob("*.json")):
        if found := find_manifest(path, Publication):
            # The folder as the config names it, and where it was then: the whole project may have moved.
            for output in map(Path, (found.plan.output, found.output)):
                if _build_in(output) == path.stem:
                    yield output, found
                    break


def _needed_files(cache: Cache, publication: Publication) -> Iterator[Path]:
    """Those listed as it was published, which the plan may no longer lead to, and those written since."""
    yield from map(cache.path, publication.files)
    yield from Build(msgspec.structs.replace(publication.plan, cache=str(cache.root))).files()


def _build_in(output: Path) -> str | None:
    try:
        return read_meta(output)["build"]
    except UserError:
        return None
