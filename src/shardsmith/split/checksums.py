"""Checksum input files as they are read.

Several jobs may share a file, so its checksum is made from those of blocks of a fixed size. A block belongs to the
span in which it starts, and so neither the spans nor the jobs show in the result.
"""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import xxhash

from shardsmith.split.readers.opening import Opener, open_file
from shardsmith.split.readers.settings import Span
from shardsmith.store.meta import InputFacts
from shardsmith.store.provenance import InputBlocks

BLOCK_BYTES = 2**22  # docs/tracing.md tells users how to work a checksum out, so this cannot change
READ_BYTES = 2**18


class Checksums:
    """Opens files for one task. `span` is the one that was planned for it, wherever its first record starts."""

    def __init__(self, span: Span | None, opener: Opener = open_file) -> None:
        self._open = opener
        bounds = (span.start, span.stop) if span else (0, sys.maxsize)
        self._start, self._stop = (bound + -bound % BLOCK_BYTES for bound in bounds)
        self.files: dict[str, InputBlocks] = {}

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self._open(path) as file:
            hashing = _HashingReader(file, self._start, self._stop)
            yield io.BufferedReader(hashing)
            self.files[path] = InputBlocks(path, hashing.size, hashing.finish())

    def add(self, path: str) -> None:
        """Read a file for its checksum alone."""
        with self.open(path):
            pass


def whole_files(blocks: Iterable[InputBlocks]) -> dict[str, InputFacts]:
    """From the blocks of a stream's parts, in order."""
    files: dict[str, InputBlocks] = {}
    for some in blocks:
        files.setdefault(some.path, InputBlocks(some.path, some.bytes, [])).checksums.extend(some.checksums)
    return {path: InputFacts(bytes=file.bytes, checksum=_joined(file.checksums)) for path, file in files.items()}


def _joined(checksums: list[str]) -> str:
    if len(checksums) == 1:
        return checksums[0]
    return xxhash.xxh3_128_hexdigest("".join(f"{checksum}\n" for checksum in checksums).encode())


class _HashingReader(io.RawIOBase):
    """Hashes the bytes from `start` to `stop` on their way to a reader, so that a file is seldom read twice."""

    def __init__(self, file: Any, start: int, stop: int) -> None:
        self.file, self.size = file, file.seek(0, io.SEEK_END)
        self._position = file.seek(0)
        self._hashed, self._stop = start, min(stop, self.size)  # the bytes between these are still to be hashed
        self._block = xxhash.xxh3_128()
        self._checksums: list[str] = []

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.file.fileno()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = self.file.seek(offset, whence)
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = self.file.readinto(buffer)
        first, self._position = self._position, self._position + count
        while first <= self._hashed < min(self._position, self._stop):
            block_end = min(self._hashed - self._hashed % BLOCK_BYTES + BLOCK_BYTES, self._stop)
            end = min(block_end, self._position)
            self._block.update(memoryview(buffer)[self._hashed - first : end - first])
            self._hashed = end
            if end == block_end:
                self._checksums.append(self._block.hexdigest())
                self._block.reset()
        return count

    def finish(self) -> list[str]:
        """Read what the reader passed over or did not reach, and give each block's checksum."""
        if self._hashed < self._stop:
            self.seek(self._hashed)
            buffer = bytearray(READ_BYTES)
            while self._hashed < self._stop and self.readinto(buffer):
                pass
        return self._checksums
