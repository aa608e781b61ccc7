"""Write a published data set in one layout."""

from importlib import import_module
from pathlib import Path

from shardsmith.config.export import Export
from shardsmith.export.data_set import DataSet
from shardsmith.store.meta import Meta


def write_export(
    export: Export, output: Path, meta: Meta, seed: int, folder: Path, scratch: Path, threads: int
) -> None:
    """Fill the empty `folder`, which the caller then renames to `<output>/export/<name>`.

    `scratch` is an existing folder for temporary files. The bytes written do not depend on `threads`.
    """
    layout = import_module(f"shardsmith.export.layouts.{export.name}")
    layout.write(DataSet(output, meta, seed, scratch), export, folder)
