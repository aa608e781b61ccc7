"""Open the objects of a stream, as the versions that were planned."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import IO

from shardsmith.core.errors import RemoteError, UserError
from shardsmith.core.urls import at_hub_revision
from shardsmith.split.readers.opening import READ_BYTES
from shardsmith.split.stamps import Stamp
from shardsmith.store.remote.reading import BLOCK_BYTES, ObjectReader, read_whole
from shardsmith.store.remote.service import REQUESTS_AT_ONCE, Changed, Missing, RemoteObject, service_of


class RemoteFiles:
    """Small objects are fetched ahead in the order of `files`, because each costs a wait for the network.

    `commit` is for files on the Hub, and `until` is about where the reading of a large object will end.
    """

    def __init__(self, files: Sequence[Stamp], commit: str | None, until: int | None = None) -> None:
        self._stamps, self._commit, self._until = {file["path"]: file for file in files}, commit, until
        self._small = deque(file["path"] for file in files if file["size"] <= BLOCK_BYTES)
        self._ahead: dict[str, Future[bytes]] = {}
        self._pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)

    @contextmanager
    def open(self, url: str) -> Iterator[IO[bytes]]:
        while self._small and len(self._ahead) < REQUESTS_AT_ONCE:
            small = self._small.popleft()
            self._ahead[small] = self._pool.submit(lambda url: read_whole(self._planned(url)), small)
        if not self._small:
            self._pool.shutdown(wait=False)  # its threads end once they have fetched the last
        if url in self._ahead:
            yield io.BufferedReader(io.BytesIO(self._ahead.pop(url).result()))
            return
        remote = self._planned(url)
        with io.BufferedReader(ObjectReader(remote, self._until), READ_BYTES) as stream:
            try:
                yield stream
            except RemoteError:
                raise
            except UserError:  # a mixture of two versions also looks damaged, and this is the better message
                remote.require_unchanged()
                raise
            except GeneratorExit:  # a trial has read enough
                remote.require_unchanged()
                raise
        remote.require_unchanged()

    def _planned(self, url: str) -> RemoteObject:
        if self._commit:  # which cannot change
            return service_of(url).open(at_hub_revision(url, self._commit))
        stamp = self._stamps[url]
        with suppress(Missing):
            remote = service_of(url).open(url)
            if remote.version == (stamp["size"], stamp["tag"]):
                return remote
        raise Changed(url)
