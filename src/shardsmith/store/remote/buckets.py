"""s3:// and gs://, through Arrow's file systems, which find credentials where the vendors' own tools do."""

import configparser
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.fs

from shardsmith.core.errors import RemoteError
from shardsmith.core.urls import hiding_secrets
from shardsmith.store.remote.service import (
    Changed,
    Missing,
    PassingFault,
    Result,
    Service,
    Version,
    in_parallel,
    retrying,
)

CONNECT_SECONDS = 10
SILENT_SECONDS = 60  # after which a transfer counts as broken off
UPLOADS_AT_ONCE = 8  # each holds a part of 10 MB

# Arrow raises a plain OSError for all of these, and names the service's code in its text.
NO_BUCKET = re.compile(r"NO_SUCH_BUCKET|NoSuchBucket|Bucket '.*' not found")
REFUSED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 40[013]|ExpiredToken|InvalidToken"
    r"|PERMISSION_DENIED|UNAUTHENTICATED"
)


def s3_bucket(name: str) -> "Bucket":
    profile = _aws_profile()
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL") or profile.get("endpoint_url")
    if endpoint:
        region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION") or profile.get("region", "us-east-1")
    else:
        region = _asking(f"s3://{name}", lambda: pyarrow.fs.resolve_s3_region(name))
    system = pyarrow.fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        tls_ca_file_path=os.getenv("AWS_CA_BUNDLE"),
        connect_timeout=CONNECT_SECONDS,
        request_timeout=SILENT_SECONDS,
        retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(max_attempts=1),  # `retrying` does it for all services
        background_writes=False,  # or else a large file would queue up in memory
        allow_delayed_open=True,  # a small file then takes one request
    )
    return Bucket(system, "ETag")


def _aws_profile() -> Mapping[str, str]:
    """Arrow takes credentials from this file, but not the endpoint."""
    path, name = Path(os.getenv("AWS_CONFIG_FILE", "~/.aws/config")).expanduser(), os.getenv("AWS_PROFILE", "default")
    profiles = configparser.RawConfigParser(strict=False)
    try:
        profiles.read(path)
    except configparser.Error:  # its message would quote the line, which may hold a key
        raise RemoteError(f"{path} is not a valid AWS config file: mend it, or set AWS_CONFIG_FILE") from None
    return next((profiles[section] for section in (f"profile {name}", name) if section in profiles), {})


def google_bucket() -> "Bucket":
    options: dict[str, Any] = {}
    if emulator := os.getenv("STORAGE_EMULATOR_HOST"):
        scheme, _, host = emulator.rpartition("://")
        options = {"endpoint_override": host, "scheme": scheme or "http", "anonymous": True}
    return Bucket(
        pyarrow.fs.GcsFileSystem(retry_time_limit=timedelta(seconds=CONNECT_SECONDS), **options), "generation"
    )


class Bucket(Service):
    def __init__(self, system: Any, tag_key: str) -> None:
        self._system, self._tag_key = system, tag_key

    def open(self, url: str) -> "_Object":
        file = _asking(url, lambda: self._system.open_input_file(_path(url)))
        return _Object(self, url, file, Version(file.size(), file.metadata()[self._tag_key].decode().strip('"')))

    def list(self, folder: str, wanted: Callable[[str], bool]) -> dict[str, Version]:
        selector = pyarrow.fs.FileSelector(_path(folder), recursive=True, allow_not_found=True)
        entries = _asking(folder, lambda: self._system.get_file_info(selector))
        if not entries and self._lacks_bucket(folder):
            raise _no_bucket(folder)
        inside = len(_path(folder)) + 1
        files = [entry.path[inside:] for entry in entries if entry.is_file and wanted(entry.path[inside:])]
        # Arrow's listing leaves the ETags out, and a size and a time in whole seconds can miss a change.
        versions = in_parallel(lambda file: self.open(f"{folder}/{file}").version, files)
        return dict(zip(files, versions, strict=True))

    def _lacks_bucket(self, url: str) -> bool:
        with suppress(RemoteError):  # credentials for one folder may not be allowed to ask
            bucket = _asking(url, lambda: self._system.get_file_info(_path(url).partition("/")[0]))
            return bucket.type == pyarrow.fs.FileType.NotFound
        return False

    def put(self, folder: str, files: Mapping[str, Path]) -> None:
        def send(file: str) -> None:
            url = f"{folder}/{file}"
            copy = partial(pyarrow.fs.copy_files, source_filesystem=pyarrow.fs.LocalFileSystem())
            _asking(url, lambda: copy(str(files[file].absolute()), _path(url), destination_filesystem=self._system))

        in_parallel(send, files, UPLOADS_AT_ONCE)

    def remove(self, folder: str, files: Iterable[str]) -> None:
        def remove_one(file: str) -> None:
            url = f"{folder}/{file}"
            with suppress(Missing):  # the answer to an earlier try was lost
                _asking(url, lambda: self._system.delete_file(_path(url)))

        in_parallel(remove_one, files)


class _Object:
    has_ranges = True

    def __init__(self, bucket: Bucket, url: str, file: Any, version: Version) -> None:
        self._bucket, self._file, self.url, self.version = bucket, file, url, version

    def read(self, start: int, stop: int) -> bytes:
        is_first_try = True

        def attempt() -> bytes:
            nonlocal is_first_try
            if not is_first_try:  # an object that has shrunk fails in the same way as a broken connection
                self.require_unchanged()
            is_first_try = False
            data = self._file.read_at(stop - start, start)
            if len(data) != stop - start:
                raise PassingFault("the transfer broke off")
            return data

        return _asking(self.url, attempt)

    def require_unchanged(self) -> None:
        with suppress(Missing):
            if self._bucket.open(self.url).version == self.version:
                return
        raise Changed(self.url)


def _path(url: str) -> str:
    return url.partition("://")[2]


def _no_bucket(url: str) -> RemoteError:
    return RemoteError(f"the bucket of {url} does not exist: create it, or check its name and the endpoint")


def _asking(url: str, request: Callable[[], Result]) -> Result:
    def attempt() -> Result:
        try:
            return request()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise Missing(url) from None
        except OSError as error:
            cause = hiding_secrets(str(error)).rstrip(". ")
            if NO_BUCKET.search(cause):
                raise _no_bucket(url) from None
            if isinstance(error, PermissionError) or REFUSED.search(cause):
                raise RemoteError(
                    f"{url}: access was refused ({cause}). Check the credentials, and what they allow"
                ) from None
            raise PassingFault(cause) from None

    return retrying(url, attempt)
