"""Check the files that `trace` reads: their bytes, and that they tell the same story as the meta file."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.provenance.folder import ProvenanceFolder
from shardsmith.store.meta import META_FILE, Meta
from shardsmith.store.provenance import PROVENANCE_FOLDER, IndexedSource
from shardsmith.verify import REPUBLISH, RETRACE, Fault


def check_provenance(output: Path, meta: Meta) -> Iterator[Fault]:
    """A missing file is for `check_listing` to report."""
    files = [file for file in meta["files"] if file.startswith(f"{PROVENANCE_FOLDER}/")]
    present = [file for file in files if (output / file).is_file()]
    damaged = [file for file in present if checksum(output / file) != meta.get("checksums", {}).get(file)]
    yield from (Fault(file, "does not match its checksum", RETRACE) for file in damaged)
    if "provenance" not in meta or damaged or present != files:
        return
    try:
        folder = ProvenanceFolder(output, meta)
        problems = [problem for name in folder.index for problem in _disagreements(folder, name, meta)]
    except UserError:
        problems = ["`provenance` is not the index of the files that it lists"]
    yield from (Fault(META_FILE, problem, REPUBLISH) for problem in problems)


def _disagreements(folder: ProvenanceFolder, name: str, meta: Meta) -> Iterator[str]:
    source, counts = folder.index[name], meta["sources"].get(name)
    found = _fates(folder, source)
    stated = Counter(counts["documents"] | counts["dropped"] if counts else {})
    for fate in sorted(found.keys() | stated.keys()):
        if found[fate] != stated[fate]:
            yield f"source {name}: {stated[fate]:,} records count as {fate}, but {found[fate]:,} are traced to it"
    for shard in (shard for chunk in source.chunks for shard in chunk.shards.values()):
        if shard not in meta["shards"]:
            yield f"source {name}: its records are traced to {shard}, which `shards` does not list"


def _fates(folder: ProvenanceFolder, source: IndexedSource) -> Counter[str]:
    fates: Counter[str] = Counter()
    for stream in source.streams:
        for file in stream.origins:
            fates[file.reason] += file.records - file.documents
    for chunk in source.chunks:
        contents = folder.contents(chunk.contents)
        fates.update(dict(zip(contents.fate_names, np.bincount(contents.fates.array()).tolist(), strict=False)))
    return fates
