"""NumPy arrays of documents that each start with the end-of-text id, and the offsets of those documents."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shardsmith.config.export import Export
from shardsmith.export.published import PublishedRows


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    id_type = np.dtype(f"<u{data.vocabulary.id_type.itemsize}")
    # In a folder of their own, since build-nanogpt takes any name with `train` or `val` in it for ids.
    (folder / "offsets").mkdir()
    for partition in data.partitions:
        files = data.document_files(partition, export.number("tokens_per_file"), eos_first=True)
        for number, blocks in enumerate(files):
            name, tokens = f"{export.layout.name_of(partition)}_{number:06}.npy", 0
            with (
                _growing_array(folder / name, id_type) as add_ids,
                _growing_array(folder / "offsets" / name, np.dtype("<i8")) as add_offsets,
            ):
                add_offsets(np.zeros(1))
                for documents in blocks:
                    add_ids(documents.values)
                    add_offsets(tokens + documents.offsets[1:])
                    tokens += len(documents.values)


@contextmanager
def _growing_array(path: Path, value_type: np.dtype) -> Iterator[Callable[[np.ndarray], int]]:
    """Yield a function that appends to the file. NumPy pads its header so that any length fits in the same bytes."""
    header = {"descr": value_type.str, "fortran_order": False}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {**header, "shape": (0,)})
        start = file.tell()
        yield lambda values: file.write(values.astype(value_type, copy=False).data)
        length = (file.tell() - start) // value_type.itemsize
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {**header, "shape": (length,)})
