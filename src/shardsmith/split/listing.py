"""Which files a source's `path` means."""

# Plain `os` calls, because making a `Path` of each of 20,000 files would slow every run.
# ruff: noqa: PTH112, PTH114, PTH116, PTH207

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from shardsmith.config.source import Source
from shardsmith.core.errors import UserError
from shardsmith.split.stamps import stamp
from shardsmith.store.files import read_json

# What sits beside the data in a downloaded or exported folder.
NOT_DATA = re.compile(r"(README|LICEN[CS]E)(\.md|\.txt)?|_SUCCESS|_(common_)?metadata", re.IGNORECASE)


def list_files(source: Source, exclude: Sequence[Path]) -> list[dict[str, Any]]:
    """Each file once, in a stable order, with the stamp by which a change to it is noticed."""
    given = Path(source.path).expanduser()
    if source.split and source.format != "hub" and not (given / "dataset_dict.json").is_file():
        raise UserError(
            f"{source.path} is not a saved `datasets` folder with splits: drop `split`, or set `format: hub`."
        )
    excluded = () if given.is_file() else tuple(f"{folder.resolve()}{os.sep}" for folder in exclude)
    resolve = cache(os.path.realpath)
    files: dict[str, dict[str, Any]] = {}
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
            files[real] = stamp(path, status)
    except OSError as error:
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
    return list(files.values())


def _paths(given: Path, source: Source, excluded: tuple[str, ...]) -> Iterator[str]:
    # A name that exists is meant as it is, even if it holds `[` or `*`.
    for match in [str(given)] if given.exists() else sorted(glob.glob(str(given), recursive=True)):
        yield from _walk(Path(match), source, excluded) if os.path.isdir(match) else [match]


def _walk(folder: Path, source: Source, excluded: tuple[str, ...], above: tuple[Path, ...] = ()) -> Iterator[str]:
    if f"{folder.resolve()}{os.sep}".startswith(excluded) or folder.resolve() in above:  # a link may lead back up
        return
    if (folder / "dataset_dict.json").is_file():
        folder /= choose_split(str(folder), read_json(folder / "dataset_dict.json")["splits"], source.split)
    if (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        # Saved by `datasets`, which also leaves the Arrow files of its own cache there.
        yield from (str(folder / file["filename"]) for file in read_json(folder / "state.json")["_data_files"])
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, source, excluded, (*above, folder.resolve()))
        elif source.format in ("text", "hub") or not NOT_DATA.fullmatch(entry.name):
            yield entry.path


def choose_split(data_set: str, splits: list[str], wanted: str | None) -> str:
    if wanted in splits or (wanted is None and len(splits) == 1):
        return wanted or splits[0]
    raise UserError(f"{data_set} has the splits {', '.join(splits)}. Set the source's `split` to one of them.")
