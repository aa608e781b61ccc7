"""What every kind of URL offers, and how its failures are told apart and retried."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from shardsmith.core.errors import RemoteError
from shardsmith.core.urls import WEB, scheme_of

RETRY_SECONDS: tuple[float, ...] = (0.5, 1, 2, 4, 8, 16)  # the wait before each further try
REQUESTS_AT_ONCE = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


class Missing(RemoteError):
    def __init__(self, url: str) -> None:
        super().__init__(f"{url} does not exist: check the URL")


class Changed(RemoteError):
    def __init__(self, url: str) -> None:
        super().__init__(f"{url} changed while it was being read. Run again once nothing is writing to it.")


class Unreachable(RemoteError):
    """Every try met a passing fault."""


class PassingFault(Exception):
    """A failure that another try may not meet. Its text holds no secret."""


class Version(NamedTuple):
    size: int
    tag: str  # the ETag, or whatever else changes with the content


class RemoteObject(Protocol):
    """One version of an object. Threads may share it."""

    url: str
    version: Version
    has_ranges: bool  # if not, the first read fetches all of it

    def read(self, start: int, stop: int) -> bytes:
        """Exactly those bytes."""

    def require_unchanged(self) -> None:
        """Call it after the last read: only then is it certain that they were all of this version."""


class Service:
    """A bucket, the Hub or the web. Each method retries passing faults, and raises `RemoteError` for the others."""

    def open(self, url: str) -> RemoteObject:
        raise NotImplementedError

    def list(self, folder: str, wanted: Callable[[str], bool]) -> dict[str, Version]:
        """The wanted objects at any depth, by their paths inside the folder. A folder that does not exist has none."""
        raise NotImplementedError

    def put(self, folder: str, files: Mapping[str, Path]) -> None:
        """Store these files under their paths, in any order."""
        raise NotImplementedError

    def remove(self, folder: str, files: Iterable[str]) -> None:
        raise NotImplementedError


def service_of(url: str) -> Service:
    # A forked loader worker must not use its parent's connections.
    return _service(scheme_of(url), url.split("/")[2], os.getpid())


@cache
def _service(scheme: str | None, host: str, process: int) -> Service:
    if scheme in WEB:
        from shardsmith.store.remote.web import Web

        return Web()
    if scheme == "hf":
        from shardsmith.store.remote.hub import Hub

        return Hub()
    from shardsmith.store.remote.buckets import google_bucket, s3_bucket

    return s3_bucket(host) if scheme == "s3" else google_bucket()


def retrying(url: str, attempt: Callable[[], Result]) -> Result:
    waits = iter(RETRY_SECONDS)
    while True:
        try:
            return attempt()
        except PassingFault as fault:
            if (seconds := next(waits, None)) is None:
                raise Unreachable(
                    f"{url} could not be reached in {len(RETRY_SECONDS) + 1} tries ({fault}). "
                    "Check the network and the endpoint, and run again"
                ) from None
        time.sleep(seconds)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], threads: int = REQUESTS_AT_ONCE) -> list[Result]:
    """After a failure, the items that have not been started never are."""
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
