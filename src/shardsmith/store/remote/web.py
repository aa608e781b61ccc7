"""https:// and http://, to read. No message of the HTTP library is passed on, because they quote whole URLs."""

import re
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import IO

import requests
import urllib3
import xxhash

from shardsmith.core.errors import RemoteError
from shardsmith.core.urls import with_secrets
from shardsmith.store.remote.service import (
    REQUESTS_AT_ONCE,
    Changed,
    Missing,
    PassingFault,
    Service,
    Version,
    retrying,
)

TIMEOUT_SECONDS = (10, 60)  # to connect, and of silence
PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<size>\d+)")


class Web(Service):
    def __init__(self) -> None:
        self.session = requests.Session()
        self.session.headers["Accept-Encoding"] = "identity"  # ranges and sizes count the stored bytes
        for prefix in ("http://", "https://"):
            self.session.mount(prefix, requests.adapters.HTTPAdapter(pool_maxsize=2 * REQUESTS_AT_ONCE))

    def open(self, url: str) -> "WebObject":
        return WebObject(self.session, url, with_secrets(url), {})


class WebObject:
    """Every answer names its version, so a change is noticed at the read that meets it."""

    def __init__(self, session: requests.Session, url: str, address: str, headers: Mapping[str, str]) -> None:
        self._session, self.url = session, url
        self._given = address, headers
        self._redirected: tuple[str, Mapping[str, str]] | None = None  # kept, since the Hub rations its redirects
        self._copy: IO[bytes] | None = None  # of the whole file, if the server gives no ranges
        self._copying = threading.Lock()
        self.version, self.has_ranges = retrying(url, self._look)

    def _look(self) -> tuple[Version, bool]:
        # Not HEAD, because a signed link is good for one method only.
        with self._get("bytes=0-0") as answer:
            if answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return Version(0, "empty"), True
            if version := _version_in(answer):
                if has_ranges := answer.status_code == HTTPStatus.PARTIAL_CONTENT:
                    answer.raw.read()  # which frees the connection for the next request
                return version, has_ranges
        return self._download(), False

    def read(self, start: int, stop: int) -> bytes:
        if self.has_ranges:
            return retrying(self.url, lambda: self._read_range(start, stop))
        with self._copying:
            if self._copy is None and retrying(self.url, self._download) != self.version:
                raise Changed(self.url)
            assert self._copy
            self._copy.seek(start)
            return self._copy.read(stop - start)

    def require_unchanged(self) -> None:
        """Each read has made sure."""

    def _read_range(self, start: int, stop: int) -> bytes:
        with self._get(f"bytes={start}-{stop - 1}") as answer:
            if _version_in(answer) != self.version:
                raise Changed(self.url)
            sent = CONTENT_RANGE.fullmatch(answer.headers.get("Content-Range", ""))
            if (int(sent["start"]) if sent else 0) != start:
                raise PassingFault("the server sent another range than was asked for")
            data = answer.raw.read(stop - start)
        if len(data) != stop - start:
            raise PassingFault("the transfer broke off")
        return data

    def _download(self) -> Version:
        """If the server names no version, the content is its own: a transfer that broke off then shows as a change."""
        copy, content = tempfile.TemporaryFile(), xxhash.xxh3_128()  # noqa: SIM115  # it lives as long as this object
        with self._get(None) as answer:
            while block := answer.raw.read(2**20):  # this raises if the stated length is not reached
                copy.write(block)
                content.update(block)
            self._copy = copy
            return _version_in(answer) or Version(copy.tell(), content.hexdigest())

    @contextmanager
    def _get(self, byte_range: str | None) -> Iterator[requests.Response]:
        redirected = self._redirected
        address, headers = redirected or self._given
        headers = {**headers, "Range": byte_range} if byte_range else headers
        try:
            with self._session.get(address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as answer:
                if redirected and not answer.ok:
                    self._redirected = None  # that link may have expired
                    raise PassingFault(f"HTTP {answer.status_code} from where it led")
                if answer.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    raise_for_status(self.url, answer.status_code)
                yield answer
        except requests.exceptions.SSLError:
            raise RemoteError(
                f"{self.url}: no secure connection could be made. If the server's certificate is from an authority "
                "of your own, name that in REQUESTS_CA_BUNDLE"
            ) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            self._redirected = None
            raise PassingFault(type(error).__name__) from None
        if answer.history:
            # `requests` has dropped the credentials if the redirect led to another host.
            credentials = answer.request.headers.get("Authorization")
            self._redirected = answer.url, {"Authorization": str(credentials)} if credentials else {}


def raise_for_status(url: str, status: int) -> None:
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in PASSING_STATUSES:
        raise PassingFault(f"HTTP {status}")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise Missing(url)
    if status >= HTTPStatus.BAD_REQUEST:
        cure = "log in with `hf auth login`" if url.startswith("hf:") else "check its password, or sign the link again"
        raise RemoteError(f"{url}: the server refused (HTTP {status}). Check the URL; if it is right, {cure}")


def _version_in(answer: requests.Response) -> Version | None:
    tag = answer.headers.get("ETag") or answer.headers.get("Last-Modified")
    size = answer.headers.get("Content-Length")
    if answer.status_code != HTTPStatus.OK:
        sent = CONTENT_RANGE.fullmatch(answer.headers.get("Content-Range", ""))
        size = sent["size"] if sent else None
    return Version(int(size), tag) if tag and size else None
