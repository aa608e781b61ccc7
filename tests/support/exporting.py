"""Build a data set and its exports in this process, job by job as the workflow would."""

import pyarrow as pa

from shardsmith.config.model import Config
from shardsmith.encode import stage as tokenize
from shardsmith.export import stage as export
from shardsmith.meta import stage as meta
from shardsmith.partition import stage as partition
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.checks import check_before_jobs, check_tokenizer
from shardsmith.pipeline.repair import repair
from shardsmith.rows import stage as mask
from shardsmith.split import stage as split
from shardsmith.store.meta import read_meta
from shardsmith.tokenizer import stage as tokenizer


class Exporter:
    def __init__(self, **config):
        self.config = config

    def plan(self, **changes):
        """Replace these top-level keys, and do what a run does before its first job."""
        self.config.update(changes)
        config = Config.model_validate(self.config)
        self.build = Build.freeze(config)
        repair(self.build)
        check_before_jobs(self.build, config)
        return self

    def publish(self):
        build, cache = self.build, self.build.cache
        for key in build.split_keys:
            self._job(split, cache.manifest("split", key), key)
        self._job(partition, build.manifest("partition"), build.settings["partition"])
        self._job(tokenizer, build.manifest("tokenizer"), build.settings["tokenizer"])
        check_tokenizer(build)
        for chunk, manifest in zip(build.chunks, build.mask_manifests(), strict=True):
            self._job(tokenize, cache.ids(build.tokenize_key(), chunk["name"]), build.tokenize_key(), chunk["name"])
            self._job(mask, manifest, build.mask_key(), chunk["name"], chunk["labels"])
        self._job(meta, build.receipt, build.key)
        return self

    def export(self):
        for key in self.build.export_keys.values():
            self._job(export, self.build.cache.manifest("export", key), key)
        return self

    def run(self, **changes):
        return self.plan(**changes).publish().export()

    def _job(self, stage, output, *arguments):
        if not output.exists():
            stage.run(self.build.cache, 1, *arguments)

    @property
    def meta(self):
        return read_meta(self.build.output)

    def folder(self, name):
        return self.build.output / "export" / name

    def rows(self, partition):
        tables = (pa.ipc.open_stream(self.build.output / path).read_all() for path in self.meta[partition])
        return [row for table in tables for row in table.to_pylist()]

    def ids(self, partition):
        return [row["input_ids"] for row in self.rows(partition)]


def contents(folder):
    """Everything under a folder, hidden or not: the bytes of each file, and None for each folder."""
    paths = sorted(folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in paths}


def listing(folder):
    """The files that a trainer sees."""
    return [name for name, data in contents(folder).items() if data is not None and not name.startswith(".")]
