"""Which objects a source's URL, or the name of a data set on the Hub, means. The rules are those for local files."""

import glob
import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

import msgspec

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.core.urls import (
    WEB,
    at_hub_revision,
    keep_secrets,
    name_of_query,
    scheme_of,
    without_hub_revision,
)
from shardsmith.core.user_cache import recall, remember
from shardsmith.split.folders import CHECKSUMS, SplitChooser, is_data, is_hidden, matches
from shardsmith.split.formats import archive_of, around_archive
from shardsmith.split.readers.settings import Reading
from shardsmith.split.stamps import Stamp
from shardsmith.store.remote.service import Missing, Version, service_of

Listed = TypeVar("Listed")


def pinned(source: Source) -> Source:
    """A source on the Hub, with the commit as its `revision`, so that all jobs of a run read the same files."""
    from shardsmith.store.remote.hub import commit_of

    url = f"hf://datasets/{source.path}" if source.format == "hub" else source.path
    return source.model_copy(update={"revision": commit_of(url, source.revision)})


def list_objects(source: Source, exclude: Sequence[str | Path]) -> list[Stamp]:
    """A source on the Hub must be pinned."""
    url = around_archive(source.path)[0]
    if scheme_of(url) in WEB:
        return [_web_file(url, source.whole_url)]
    scheme, _, path = url.partition("://")
    plain = list(takewhile(lambda name: not glob.has_magic(name), path.split("/")))
    folder, pattern = f"{scheme}://{'/'.join(plain)}", path.split("/")[len(plain) :]
    if not pattern and (found := _find_object(url, source.revision)):
        return [_stamp(url, found)]
    own_folders = tuple(f"{own}/" for own in exclude)

    def is_wanted(file: str) -> bool:
        return not f"{folder}/{file}".startswith(own_folders) and _is_meant(file.split("/"), pattern, source.format)

    objects = _list(folder, source.revision, is_wanted)
    files = _without_bookkeeping(sorted(objects, key=lambda file: file.split("/")))
    if not files:
        raise UserError(f"No object matches the source `path: {source.path}`, apart from any inside `output`.")
    chooser = SplitChooser(source.path, source.split)
    files = [file for file in files if chooser.takes(file, if_unnamed=bool(archive_of(file)))]
    chooser.finish()
    return [_stamp(f"{folder}/{file}", objects[file]) for file in files]


def data_set_files(name: str, reading: Reading) -> list[tuple[Stamp, Reading]]:
    """At the commit `reading.revision`, each with how to read it; or none, if `datasets` has to stream them."""
    repository = f"hf://datasets/{name}"

    def ask_datasets() -> list[tuple[str, Reading]]:
        from shardsmith.split.readers.hub import split_files

        return [(without_hub_revision(url)[0], own) for url, own in split_files(name, reading)]

    files = _once(ask_datasets, list[tuple[str, Reading]], [name, msgspec.to_builtins(reading), version("datasets")])
    paths = [url.removeprefix(f"{repository}/") for url, _ in files]
    objects = _list(repository, reading.revision, set(paths).__contains__) if files else {}
    if not objects.keys() >= set(paths):  # the card names files that lie elsewhere
        return []
    return [(_stamp(url, objects[path]), own) for (url, own), path in zip(files, paths, strict=True)]


def _web_file(url: str, whole_url: str) -> Stamp:
    if "*" in url:
        raise UserError(f"{url}: a web server has no listing to match `*` against. Give each file as a source.")
    keep_secrets(whole_url, url)
    remote = service_of(url).open(url)
    return _stamp(url, remote.version) | {"target": name_of_query(whole_url), "has_ranges": remote.has_ranges}


def _find_object(url: str, commit: str | None) -> Version | None:
    folder, name = url.rsplit("/", 1)
    if url.count("/") <= (4 if url.startswith("hf://datasets/") else 3 if commit else 2):  # a bucket or a repository
        return None
    if commit:  # only the Hub's listing gives the tag that outlasts a commit
        return _list(folder, commit, name.__eq__).get(name)
    with suppress(Missing):
        return service_of(url).open(url).version
    return None


def _list(folder: str, commit: str | None, is_wanted: Callable[[str], bool]) -> dict[str, Version]:
    if commit is None:
        return service_of(folder).list(folder, is_wanted)
    url = at_hub_revision(folder, commit)
    objects = _once(partial(service_of(url).list, url, lambda file: True), dict[str, Version], url)
    return {file: found for file, found in objects.items() if is_wanted(file)}


def _once(ask: Callable[[], Listed], kind: type[Listed], key: object) -> Listed:
    """What a commit holds never changes. So a rerun asks nothing, and works while the Hub is down."""
    key = [key, version("shardsmith")]
    if (packed := recall("hub-listings", key)) is None:
        remember("hub-listings", key, packed := msgspec.msgpack.encode(ask()))
    return msgspec.msgpack.decode(packed, type=kind)


def _is_meant(names: list[str], pattern: list[str], format: str | None) -> bool:
    """Whether the pattern matches the object, or else a folder among whose data files it is."""
    spelt_out = [part for part in pattern if is_hidden(part)]
    if any(is_hidden(name) and not any(matches([name], [part]) for part in spelt_out) for name in names):
        return False
    if matches(names[:-1], pattern):
        return is_data(names[-1], format)
    return matches(names, pattern) and not CHECKSUMS.fullmatch(names[-1])


def _without_bookkeeping(files: list[str]) -> list[str]:
    """Beside the Arrow files that it saves, `datasets` leaves JSON files that are no data."""
    saved = {posixpath.dirname(file) for file in files if posixpath.basename(file).startswith("data-00000-of-")}
    not_data = {posixpath.join(folder, "state.json") for folder in saved}
    return [file for file in files if file not in not_data and posixpath.basename(file) != "dataset_dict.json"]


def _stamp(url: str, found: Version) -> Stamp:
    return Stamp(path=url, size=found.size, mtime=0, ctime=0, target=None, tag=found.tag)
