"""`train/train_input_ids0.pt` and so on: a file for each column, holding a list of one int64 tensor.

A `.pt` file is an uncompressed zip archive of a pickle and the tensors' bytes. It is written here a block at a time.
`torch.save` needs the whole tensor in memory, and importing `torch` takes longer than a typical export.
"""

import pickle
import struct
from collections.abc import Iterable
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from shardsmith.config.export import Export
from shardsmith.core.ragged import Rows
from shardsmith.export.blocks import by_rows, divide
from shardsmith.export.pickling import CLOSE_LIST, OPEN_LIST, START, call, imported, integer, text, tuple_of
from shardsmith.export.published import PublishedRows, refuse_too_many_files

COLUMNS = ("input_ids", "token_type_ids", "attention_mask", "labels")
# A zip header of 30 bytes, the entry's name of 14, this filler field of 64 and a zip64 field of 20 put the tensor at
# byte 128. `torch.load(mmap=True)` uses it where it lies, so it must be aligned.
FILLER_FIELD = struct.pack("<2sH60x", b"FB", 60)


def write(data: PublishedRows, export: Export, folder: Path) -> None:
    options = {name: "rows_per_file" if name == "train" else "valid_rows_per_file" for name in data.partitions}
    for partition, option in options.items():
        refuse_too_many_files(len(COLUMNS) * ceil(data.size(partition) / export.number(option)), option)
    for partition, option in options.items():
        name = export.layout.name_of(partition)
        (folder / name).mkdir()
        for number, blocks in enumerate(divide(data.shuffled(partition), export.number(option), by_rows)):
            paths = {column: folder / name / f"{name}_{column}{number}.pt" for column in COLUMNS}
            _write_files(paths, blocks, data.builder.length)


def _write_files(paths: dict[str, Path], blocks: Iterable[Rows], length: int) -> None:
    rows = 0
    with ExitStack() as open_archives:
        archives = {column: open_archives.enter_context(ZipFile(path, "w")) for column, path in paths.items()}
        with ExitStack() as open_entries:
            tensors = {}
            for column, archive in archives.items():
                entry = ZipInfo("archive/data/0")
                entry.extra = FILLER_FIELD
                tensors[column] = open_entries.enter_context(archive.open(entry, "w", force_zip64=True))
            for block in blocks:
                rows += len(block["input_ids"])
                for column, tensor in tensors.items():
                    tensor.write(block[column].values.astype("<i8").data)
        for archive in archives.values():
            for name, content in {"data.pkl": _pickle(rows, length), "byteorder": b"little", "version": b"3\n"}.items():
                archive.writestr(ZipInfo(f"archive/{name}"), content)


def _pickle(rows: int, length: int) -> bytes:
    """A list of one matrix, whose values are the archive's entry `data/0`."""
    values = tuple_of(text("storage"), imported("torch", "LongStorage"), text("0"), text("cpu"), integer(rows * length))
    offset, requires_grad, hooks = integer(0), pickle.NEWFALSE, call(imported("collections", "OrderedDict"))
    shape, strides = tuple_of(integer(rows), integer(length)), tuple_of(integer(length), integer(1))
    rebuild = imported("torch._utils", "_rebuild_tensor_v2")
    tensor = call(rebuild, values + pickle.BINPERSID, offset, shape, strides, requires_grad, hooks)
    return START + OPEN_LIST + tensor + CLOSE_LIST + pickle.STOP
