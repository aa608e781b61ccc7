"""Which files a source's `path` means."""

# Plain `os` calls, because making a `Path` of each of 20,000 files would slow every run.
# ruff: noqa: PTH112, PTH114, PTH116, PTH118, PTH207

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url
from shardsmith.split.folders import CHECKSUMS, SplitChooser, choose_split, is_data, is_hidden
from shardsmith.split.formats import archive_of, around_archive, format_of, refuse_idle_keys
from shardsmith.split.readers import check_file
from shardsmith.split.readers.opening import opener_for
from shardsmith.split.readers.settings import Reading
from shardsmith.split.stamps import Stamp, stamp
from shardsmith.store.files import read_json


def list_files(source: Source, exclude: Sequence[str | Path]) -> list[Stamp]:
    """Each file once, in a stable order, with the stamp by which a change to it is noticed."""
    if is_url(source.path):
        from shardsmith.split.remote_listing import list_objects

        objects = list_objects(source, exclude)
        _require_readable(source, objects)
        return objects
    given = Path(around_archive(source.path)[0]).expanduser()
    excluded = () if given.is_file() else tuple(f"{Path(folder).resolve()}{os.sep}" for folder in exclude)
    resolve = cache(os.path.realpath)
    files: dict[str, Stamp] = {}
    try:
        for path in _paths(given, source, excluded):
            # Resolving each folder once, and not each file, keeps this quick for many files.
            folder, name = os.path.split(path)
            real = resolve(path) if os.path.islink(path) else f"{resolve(folder)}{os.sep}{name}"
            if real in files or real.startswith(excluded):
                continue
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise UserError(f"{path} is not an ordinary file. Save its content to one, and name that in `path`.")
            files[real] = stamp(path, status, real)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and os.path.islink(error.filename):
            raise UserError(
                f"{error.filename} is a link to {Path(error.filename).readlink()}, which does not exist. "
                "Fetch that file, or remove the link."
            ) from None
        raise UserError(f"{error.filename}: {error.strerror}. Check the source's `path`.") from None
    if not files and exclude and list_files(source, ()):
        raise UserError(
            f"All that the source `path: {source.path}` matches is inside `output` or `cache`, which are never read. "
            "Give those folders of their own."
        )
    if not files:
        raise UserError(
            f"No file matches the source `path: {source.path}`, looking from {Path.cwd()}. "
            "For a data set on the Hub, set `format: hub`."
        )
    _require_readable(source, list(files.values()))
    return list(files.values())


def _require_readable(source: Source, files: list[Stamp]) -> None:
    refuse_idle_keys(source, [file["path"] for file in files])
    unknown = (file for file in files if not (source.format or format_of(file["path"]) or archive_of(file["path"])))
    if file := next(unknown, None):
        # The reader refuses it, and says what it is, unless its first bytes show an archive.
        check_file(file["path"], Reading.of(source), opener_for([file], source.revision))


def _paths(given: Path, source: Source, excluded: tuple[str, ...]) -> list[str]:
    # A name that exists is meant as it is, even if it holds `[` or `*`.
    is_glob = not os.path.lexists(given)
    paths: list[str] = []
    for match in sorted(glob.glob(str(given), recursive=True)) if is_glob else [str(given)]:
        if os.path.isdir(match):
            paths += _walk(Path(match), source, excluded)
        elif not (is_glob and CHECKSUMS.fullmatch(match.rpartition(os.sep)[2])):
            paths.append(match)
    # A data set that lists its splits has already said which files are meant.
    if not paths or source.format == "hub" or (given / "dataset_dict.json").is_file():
        return paths
    if given.is_file() and archive_of(given.name):  # its members are judged as they are read
        return paths
    # The folders above the source say nothing about its splits.
    root = next(folder for folder in (given, *given.parents) if folder.is_dir())
    inside = len(os.path.join(root, "")) if root != Path() else 0
    chooser = SplitChooser(source.path, source.split)
    paths = [path for path in paths if chooser.takes(path[inside:], if_unnamed=bool(archive_of(path)))]
    chooser.finish()
    return paths


def _walk(folder: Path, source: Source, excluded: tuple[str, ...], above: tuple[Path, ...] = ()) -> Iterator[str]:
    if f"{folder.resolve()}{os.sep}".startswith(excluded) or folder.resolve() in above:  # a link may lead back up
        return
    if (folder / "dataset_dict.json").is_file():
        for split in choose_split(str(folder), read_json(folder / "dataset_dict.json")["splits"], source.split):
            yield from _walk(folder / split, source, excluded, (*above, folder.resolve()))
        return
    if (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        # Saved by `datasets`, which also leaves the Arrow files of its own cache there.
        yield from (str(folder / file["filename"]) for file in read_json(folder / "state.json")["_data_files"])
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, source, excluded, (*above, folder.resolve()))
        elif is_data(entry.name, source.format):
            yield entry.path
