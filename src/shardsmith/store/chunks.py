"""A chunk on disk: a file of its documents, and their hashes beside it.

The file holds, as int64, the position at which each document starts and the last one ends; then the documents end to
end. So it is written with no copy, and maps as an Arrow array.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.core.texts import from_arrow
from shardsmith.split.documents import Documents
from shardsmith.store.cache import Cache
from shardsmith.store.files import writing
from shardsmith.store.memory_map import map_file

POSITION_BYTES = 8


def read_text(path: Path) -> pa.ChunkedArray:
    """The chunk's documents as `large_string`, memory-mapped."""
    data = map_file(path)
    count = np.frombuffer(data, np.int64, 1)[0] // POSITION_BYTES - 1
    return pa.chunked_array([pa.Array.from_buffers(pa.large_string(), count, [None, data, data])])


def read_hashes(path: Path) -> np.ndarray:
    """A row of two uint64 for each document."""
    return np.load(path)


def write_chunk(cache: Cache, chunk: Documents) -> dict[str, Any]:
    """Store what the cache lacks of the chunk, and return its entry for the manifest."""
    name = write_array(cache.hashes, chunk.hashes)
    if not cache.text(name).exists():
        with writing(cache.text(name)) as scratch, scratch.open("wb") as file:
            file.write(np.cumsum(np.append(POSITION_BYTES * (len(chunk) + 1), chunk.lengths)).data)
            file.writelines(from_arrow(texts).values.data for texts in chunk.texts.chunks)
    groups = None if chunk.groups is None else write_array(cache.hashes, chunk.groups)
    return {"name": name, "documents": len(chunk), "bytes": int(chunk.lengths.sum()), "groups": groups}


def files_of(cache: Cache, chunk: dict[str, Any]) -> list[Path]:
    hashes = [cache.hashes(name) for name in (chunk["name"], chunk["groups"]) if name]
    return [cache.text(chunk["name"]), *hashes]


def write_array(path_of: Callable[[str], Path], array: np.ndarray) -> str:
    """Store a chunk's hashes or labels under the name of their content, and return that name."""
    name = name_of_bytes(array.data)
    if not path_of(name).exists():
        with writing(path_of(name)) as scratch, scratch.open("wb") as file:
            np.save(file, array)
    return name
