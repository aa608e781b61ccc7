"""The format of every file in `provenance/`: a typed record as MessagePack, compressed with zstd."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.store.files import start_syncing, writing

Record = TypeVar("Record")


class Numbers(msgspec.Struct, frozen=True, array_like=True):
    """Whole numbers from 0 up: the lowest byte of each, then the next of each, as far as the largest needs.

    High bytes are much alike, so side by side they compress to almost nothing.
    """

    count: int
    planes: bytes

    @classmethod
    def of(cls, values: np.ndarray) -> Numbers:
        width = (int(values.max(initial=0)).bit_length() + 7) // 8
        little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        digits = little_endian.view(np.uint8).reshape(len(values), values.itemsize)
        return cls(len(values), digits[:, :width].T.tobytes())

    def __getitem__(self, place: int) -> int:
        return int.from_bytes(self.planes[place :: self.count], "little")

    def array(self) -> np.ndarray:
        digits = np.zeros((self.count, 8), np.uint8)
        for place, plane in enumerate(np.frombuffer(self.planes, np.uint8).reshape(-1, self.count or 1)):
            digits[:, place] = plane
        return digits.view("<i8").ravel()


def write_packed(path: Path, record: object) -> str:
    """Returns the file's checksum."""
    data = pa.compress(msgspec.msgpack.encode(record), "zstd")
    with writing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        start_syncing(file)
    return xxhash.xxh3_128_hexdigest(data)


def unpacked(data: bytes, kind: type[Record]) -> Record:
    return msgspec.msgpack.decode(pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(), type=kind)
