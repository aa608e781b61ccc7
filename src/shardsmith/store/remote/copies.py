"""A local copy of an output folder that lies at a URL. It starts with the meta file, and fills as it is read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import platformdirs

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum, name_of, name_of_bytes
from shardsmith.core.labels import PARTITIONS
from shardsmith.core.urls import WEB, keep_secrets, scheme_of
from shardsmith.store.files import PARTIAL_SUFFIX, remove, sync, write_text, writing
from shardsmith.store.ledger import LEDGER_FILE, read_ledger
from shardsmith.store.locks import lock
from shardsmith.store.meta import META_FILE, Meta, read_meta
from shardsmith.store.outputs import URL_FILE, name_of_output
from shardsmith.store.remote.reading import download, read_url
from shardsmith.store.remote.service import Missing, in_parallel, service_of
from shardsmith.store.remote.uploader import read_record

DOWNLOADS_VARIABLE = "SHARDSMITH_DOWNLOADS"
FILES_AT_ONCE = 4  # each is fetched in several blocks at once


def start_copy(location: str) -> Path:
    """Each version of the data set has a folder of its own, so a new one never disturbs a reader of the old."""
    url, text = _reach(location)
    folder = _downloads() / name_of(url) / name_of_bytes(text)
    with lock(folder / ".locks" / META_FILE):
        if not (folder / META_FILE).is_file() or (folder / META_FILE).read_bytes() != text:
            with writing(folder / META_FILE) as scratch:
                scratch.write_bytes(text)
        write_text(folder / URL_FILE, url)
    meta = _read_meta(folder, url)
    tokenizer = [file for file in meta["files"] if file.startswith(f"{meta['tokenizer']['path']}/")]
    in_parallel(lambda file: fetch_into(folder, file), tokenizer, FILES_AT_ONCE)
    return folder


def fetch_into(folder: Path, file: str) -> None:
    """Of the processes that want a file, one fetches it and the others wait. It gets its name once it is checked."""
    url, meta = _described(folder)
    shard, path = meta["shards"].get(file), _inside(folder, file)
    expected = shard["checksum"] if shard else meta.get("checksums", {}).get(file)  # format 1 has only the shards'

    def is_here() -> bool:
        return path.is_file() and (
            path.stat().st_size == shard["bytes"] if shard else expected in (None, checksum(path))
        )

    if is_here():
        return
    with lock(folder / ".locks" / name_of(file)):
        if is_here():
            return
        for abandoned in path.parent.glob(f".{path.name}.*{PARTIAL_SUFFIX}"):  # by a process that was killed
            remove(abandoned)
        with writing(path) as scratch:
            if expected and _link_from_another_version(folder, file, expected, scratch):
                return
            try:
                found = download(_url_of(url, file), scratch)
            except Missing:
                found = "missing"
            if found == "missing" or expected not in (None, found):
                raise UserError(
                    f"{url}/{file} is missing or does not match its checksum. If a run has replaced the data set, "
                    "load it again; otherwise `shardsmith verify` tells what is damaged."
                )
            sync(scratch)


def _link_from_another_version(folder: Path, file: str, expected: str, link: Path) -> bool:
    for other in (version / file for version in folder.parent.iterdir()):
        with suppress(OSError):  # it has no such file, or the file system has no links
            if checksum(other) == expected:
                link.hardlink_to(other)
                return True
    return False


@contextmanager
def exact_copy(location: str) -> Iterator[Path]:
    """All that the URL holds of the data set now, damaged or not, in a folder that is removed afterwards."""
    url, text = _reach(location)
    _downloads().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_downloads()) as scratch:
        folder = Path(scratch)

        def copy(file: str) -> None:
            with suppress(Missing), writing(_inside(folder, file)) as path:
                download(_url_of(url, file), path)

        (folder / META_FILE).write_bytes(text)
        meta = _read_meta(folder, url)
        copy(LEDGER_FILE)
        files = {*meta["shards"], *meta["files"], *read_ledger(folder).files} - {META_FILE}
        in_parallel(copy, files, FILES_AT_ONCE)
        for stray in _strays(url, files):  # only their names matter
            write_text(_inside(folder, stray), "")
        yield folder


def _strays(url: str, listed: set[str]) -> list[str]:
    """What a stopped upload left is no stray: the next run removes it."""
    if scheme_of(url) in WEB:  # which has no listing
        return []
    ours = {*listed, *read_record(url).objects}

    def is_stray(file: str) -> bool:
        return file.endswith(".arrow") and file not in ours and file.partition("/")[0] in (*PARTITIONS, file)

    return list(service_of(url).list(url, is_stray))


def _reach(location: str) -> tuple[str, bytes]:
    """The folder's public name, and its meta file."""
    url = name_of_output(location)
    keep_secrets(location, url)
    try:
        return url, read_url(_url_of(url, META_FILE))
    except Missing:
        raise UserError(f"{url} holds no {META_FILE}: give the URL that `output` names, after a run") from None


def _read_meta(folder: Path, url: str) -> Meta:
    try:
        return read_meta(folder)
    except UserError as error:
        raise type(error)(str(error).replace(str(folder), url)) from None


@lru_cache(8)
def _described(folder: Path) -> tuple[str, Meta]:
    return (folder / URL_FILE).read_text(encoding="utf-8"), read_meta(folder)


def _downloads() -> Path:
    chosen = os.getenv(DOWNLOADS_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("shardsmith") / "downloads"


def _url_of(url: str, file: str) -> str:
    return f"{url}/{quote(file) if scheme_of(url) in WEB else file}"


def _inside(folder: Path, file: str) -> Path:
    """The meta file may come from anyone, and what it names gets written."""
    if file.startswith("/") or ".." in PurePosixPath(file).parts:
        raise UserError(f"the meta file names {file!r}, which lies outside its folder, so the data set cannot be read")
    return folder / file
