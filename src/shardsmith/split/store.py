"""A chunk on disk: its documents as an Arrow file, and their hashes beside it."""

from pathlib import Path

import numpy as np
import pyarrow as pa


def read_text(path: Path) -> pa.ChunkedArray:
    """The chunk's documents as `large_string`, memory-mapped."""
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all().column("text")


def read_hashes(path: Path) -> np.ndarray:
    """A row of two uint64 for each document."""
    return np.load(path)
