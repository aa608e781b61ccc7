"""Gather what `split` and `mask` wrote of where each record went, for `meta` to publish under an index."""

from collections.abc import Iterable

import msgspec
import yaml

from shardsmith.core.fingerprints import NAME_LENGTH
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages.mask import Mask
from shardsmith.pipeline.stages.split import Split
from shardsmith.split.checksums import Checksums, whole_files
from shardsmith.store.meta import MOST_FILES_IN_A_FOLDER, InputFacts, Meta
from shardsmith.store.packed import write_packed
from shardsmith.store.provenance import (
    PROVENANCE_FOLDER,
    Index,
    IndexedChunk,
    IndexedSource,
    IndexedStream,
    OriginsFile,
    PackedFile,
)

REBUILD_HEADING = """\
# The config of this data set, with every default filled in. To make it again, where the sources' paths lead to the
# same files: snakemake --cores all --configfile THIS_FILE --config output=ANOTHER_FOLDER
"""


def index_provenance(build: Build, shards: Iterable[str], place: str) -> tuple[str, dict[str, PackedFile]]:
    """The index's path in the output folder, and the cached file for that path and each other in `provenance/`.

    `shards` are the shards' paths, in the order of their chunks. The index is cached at `place`.
    """
    split, mask, unclaimed_shards = build[Split], build[Mask], iter(shards)
    masked = {
        name: [(labelled.chunk, mask.manifest(mask.task_for(name, labelled))) for labelled in source.chunks]
        for name, source in mask.sources.items()
    }
    count = 1 + sum(map(len, masked.values()))
    count += sum(len(stream.origins) for streams in split.manifests.values() for stream in streams)
    files: dict[str, PackedFile] = {}

    def published(file: PackedFile | OriginsFile) -> str:
        folder = PROVENANCE_FOLDER if count <= MOST_FILES_IN_A_FOLDER else f"{PROVENANCE_FOLDER}/{file.checksum[:2]}"
        path = f"{folder}/{file.checksum[:NAME_LENGTH]}.{file.path.rpartition('.')[2]}"
        files[path] = PackedFile(file.path, file.checksum)
        return path

    index: Index = {}
    for name, chunks in masked.items():
        source = index[name] = IndexedSource([], [])
        for stored, stream in zip(split.sources[name], split.manifests[name], strict=True):
            origins = [msgspec.structs.replace(file, path=published(file)) for file in stream.origins]
            source.streams.append(IndexedStream(stored.stream.paths, origins))
        for chunk, manifest in chunks:
            paths = {partition: next(unclaimed_shards) for partition in manifest.shards}
            source.chunks.append(IndexedChunk(published(manifest.contents), chunk.documents, paths))
    cached = f"{place}.index"
    return published(PackedFile(cached, write_packed(build.cache.path(cached), index))), files


def describe_inputs(build: Build, code_files: list[str]) -> dict[str, InputFacts]:
    """The files of the sources and the benchmarks, and those of code that the config names."""
    streams = build[Split].streams
    trials = (file for stored in streams if stored.stream.limit for file in stored.stream.files)
    inputs = {file["path"]: InputFacts(bytes=file["size"], checksum=None) for file in trials}
    inputs |= {path: facts for stored in streams for path, facts in stored.inputs().items()}

    checksums = Checksums(None)
    for path in code_files:
        checksums.add(path)
    return inputs | whole_files(checksums.files.values())


def rebuilding_config(meta: Meta) -> str:
    return REBUILD_HEADING + yaml.safe_dump(meta["config"], sort_keys=False, allow_unicode=True)
