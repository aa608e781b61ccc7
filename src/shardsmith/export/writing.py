"""Write a published data set in one layout: whole, or a source at a time."""

import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from shardsmith.config.export import BLEND_JSON, BLEND_TEXT, Export
from shardsmith.core.labels import PARTITIONS
from shardsmith.core.mixing import shares
from shardsmith.core.urls import is_url
from shardsmith.export.published import PublishedRows, source_weights, tokenizer_name
from shardsmith.store.files import write_json, write_text
from shardsmith.store.meta import Meta

LONGEST_FOLDER_NAME = 50  # characters; a file system allows 255 bytes


class _SourceFolder(NamedTuple):
    name: str
    weight: float | None
    rows: PublishedRows


def write_export(
    export: Export, output: Path, meta: Meta, seed: int, folder: Path, scratch: Path, threads: int
) -> None:
    """Fill the empty `folder`, which the caller then renames to `<output>/export/<name>`.

    `scratch` is an existing folder for temporary files. The bytes written do not depend on `threads`.
    """
    write = import_module(f"shardsmith.export.layouts.{export.name}").write
    rows = PublishedRows(output, meta, seed, scratch, threads)
    if not export.per_source:
        write(rows, export, folder)
        return
    weights = source_weights(meta)
    sources = [
        _SourceFolder(name, weights[source], rows.of_source(source))
        for source, name in _folder_names(list(weights)).items()
    ]
    for source in sources:
        if source.rows.partitions:
            (folder / source.name).mkdir()
            write(source.rows, export, folder / source.name)
    blends = {partition: _blend(export, _home(output, meta), sources, partition) for partition in PARTITIONS}
    write_json(folder / BLEND_JSON, {partition: blend or None for partition, blend in blends.items()})
    write_text(folder / BLEND_TEXT, " ".join(blends["train"]) + "\n")


def shaping_facts(export: Export, output: Path, meta: Meta) -> list[object]:
    """What shapes an export's bytes besides its options, the seed and the rows. It belongs in the export's stamp."""
    facts: list[object] = [tokenizer_name(output, meta)]
    if export.per_source:
        facts += [_home(output, meta), list(source_weights(meta).items())]
    return facts


def _home(output: Path, meta: Meta) -> str:
    """Where a trainer will find the output folder. If that is a URL, `output` is only its mirror."""
    return meta["config"]["output"] if is_url(meta["config"]["output"]) else str(output.resolve())


def _folder_names(sources: list[str]) -> dict[str, str]:
    """A name for each source that is safe in a path and a shell, and distinct even where case is ignored."""
    names, taken = {}, set()
    for source in sources:
        name = stem = re.sub(r"[^\w-]+", "_", source)[-LONGEST_FOLDER_NAME:].strip("_-") or "source"
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}_{copies}"
        names[source] = name
        taken.add(name.casefold())
    return names


def _blend(export: Export, home: str, sources: list[_SourceFolder], partition: str) -> list[str]:
    """A share, a path, a share, a path... Held-out partitions are blended as they come, whatever the weights."""
    sources = [source for source in sources if partition in source.rows.partitions]
    tokens = [source.rows.tokens(partition) for source in sources]
    weights = [source.weight if partition == "train" else None for source in sources]
    blend = []
    for source, share in zip(sources, shares(tokens, weights, None), strict=True):
        if share:
            path = f"{home}/export/{export.name}/{source.name}/{export.layout.name_of(partition)}"
            blend += [f"{share:.9g}", path]
    return blend
