"""Read a remote object as a file that can seek, or all at once."""

import hashlib
import io
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import xxhash

from shardsmith.store.remote.service import RemoteObject, service_of

BLOCK_BYTES = 2**22  # of one request
BLOCKS_AHEAD = 2
BLOCKS_KEPT = 8  # Parquet reads its columns in turn, each at another place


class ObjectReader(io.RawIOBase):
    """It gives all of the object's bytes or raises, so a broken transfer never passes for the end.

    While it is read in order it fetches ahead, but not past `until`, where a span's reader is expected to stop.
    """

    def __init__(self, remote: RemoteObject, until: int | None = None) -> None:
        self._remote, self._size = remote, remote.version.size
        self._until = self._size if until is None else min(until, self._size)
        self._position = 0
        self._blocks: dict[int, Future[bytes]] = {}  # by where they start, the last used last
        self._pool = ThreadPoolExecutor(BLOCKS_AHEAD + 1)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("a seek went before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        start = self._position - self._position % BLOCK_BYTES
        block = self._request(start)
        if start - BLOCK_BYTES in self._blocks:
            for later in range(start + BLOCK_BYTES, self._until, BLOCK_BYTES)[:BLOCKS_AHEAD]:
                self._request(later)
        data = memoryview(block.result())[self._position - start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _request(self, start: int) -> Future[bytes]:
        stop = min(start + BLOCK_BYTES, self._size)
        kept = self._blocks.pop(start, None)
        self._blocks[start] = kept or self._pool.submit(self._remote.read, start, stop)
        if len(self._blocks) > BLOCKS_KEPT:
            del self._blocks[next(iter(self._blocks))]
        return self._blocks[start]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._blocks.clear()
        super().close()


def read_whole(remote: RemoteObject) -> bytes:
    data = remote.read(0, remote.version.size) if remote.version.size else b""
    # An ETag is often the content's MD5, which then saves asking again.
    if hashlib.md5(data, usedforsecurity=False).hexdigest() != remote.version.tag:
        remote.require_unchanged()
    return data


def read_url(url: str) -> bytes:
    return read_whole(service_of(url).open(url))


def download(url: str, path: Path | None) -> str:
    """Returns the checksum. With no path, that is all that is kept."""
    content = xxhash.xxh3_128()
    with ObjectReader(service_of(url).open(url)) as reader, (path or Path(os.devnull)).open("wb") as file:
        while block := reader.read(BLOCK_BYTES):
            content.update(block)
            file.write(block)
    return content.hexdigest()
