"""The `export` job: write the published data set in one layout."""

from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.core.errors import UserError
from shardsmith.export.folder import ExportFolder, stamp_of
from shardsmith.export.writing import write_export
from shardsmith.store.cache import Cache
from shardsmith.store.files import write_json
from shardsmith.store.meta import read_meta


def run(cache: Cache, threads: int, key: str) -> None:
    settings = cache.settings(key)
    output, export = Path(settings["output"]), Export(**settings["export"])
    folder = ExportFolder(output, export.name)
    with folder.lock(cache):
        meta = read_meta(output)
        if meta["build"] != settings["meta"]:
            raise UserError(f"another run has replaced the data set in {output}: run again")
        stamp = stamp_of(settings, meta)
        folder.recover()
        if not folder.holds(stamp):
            with folder.replacing(stamp) as (new, scratch):
                write_export(export, output, meta, settings["seed"], new, scratch, threads)
    write_json(cache.manifest("export", key), {"files": []})
