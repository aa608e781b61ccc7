"""Map a file into memory. This is apart from `files.py`, which must load without Arrow."""

from pathlib import Path

import pyarrow as pa


def map_file(path: Path) -> pa.Buffer:
    """The map outlives the file descriptor, so thousands of files can be in use at once."""
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()
