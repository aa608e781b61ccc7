"""Build a data set and its exports in this process, job by job as the workflow would."""

import pyarrow as pa

from shardsmith.store.meta import read_meta
from support.building import plan, run_stages


class Exporter:
    def __init__(self, **config):
        self.config = config

    def plan(self, **changes):
        """Replace these top-level keys, and do what a run does before its first job."""
        self.config.update(changes)
        self.build = plan(**self.config)
        return self

    def publish(self):
        self.build, _ = run_stages(self.build, until="meta")
        return self

    def export(self):
        self.build, _ = run_stages(self.build)
        return self

    def run(self, **changes):
        return self.plan(**changes).export()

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
