"""The hidden list of the files that we wrote in an output folder. Nothing else there is ever replaced or removed."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.store.files import read_json
from shardsmith.store.manifests import find_manifest
from shardsmith.store.meta import META_FILE, Meta, NewerFormat, read_meta
from shardsmith.store.provenance import PROVENANCE_FOLDER

LEDGER_FILE = ".shardsmith-ledger"
DATA = "data"  # the name of the data set's own edition; an export's is named after its folder

# Where format 1 listed the data set's files, and each export's, with their sizes.
FORMAT_1_LIST = ".shardsmith-files.json"
FORMAT_1_EXPORT_LIST = ".shardsmith-export.json"


class Entry(msgspec.Struct, frozen=True, array_like=True):
    """A file as it was written. Format 1 recorded only its size."""

    size: int | None
    checksum: str | None = None
    times: tuple[int, ...] = ()  # of its last change: a file that still has these need not be read again
    is_editable: bool = False  # the user may mean to change it, as with the card; any other change is damage
    is_named_by_content: bool = False

    def has_same_bytes(self, path: Path) -> bool:
        if not path.is_file() or self.size not in (None, path.stat().st_size):
            return False
        return self.is_untouched(path) or self.checksum in (None, checksum(path))

    def is_untouched(self, path: Path) -> bool:
        return bool(self.times) and path.is_file() and times_of(path)[: len(self.times)] == self.times


def times_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_ctime_ns


class Edition(msgspec.Struct, frozen=True):
    """Files that come and go together: the data set, or one export of it."""

    key: str  # a hash of all that determines them
    files: dict[str, Entry]


class Ledger(msgspec.Struct, frozen=True):
    editions: dict[str, Edition] = {}
    leftovers: list[str] = []  # ours, but in no edition: a publication was stopped before or after its switch

    @property
    def files(self) -> dict[str, Entry]:
        return {file: entry for edition in self.editions.values() for file, entry in edition.files.items()}


def read_ledger(output: Path) -> Ledger:
    ledger = (find_manifest(output / LEDGER_FILE, Ledger) if output.is_dir() else None) or _reconstructed(output)
    # The folder may come from someone else, and what its ledger names gets removed.
    lies_inside = _Inside(output)
    editions = {
        name: Edition(edition.key, {file: entry for file, entry in edition.files.items() if lies_inside(file)})
        for name, edition in ledger.editions.items()
    }
    return Ledger(editions, list(filter(lies_inside, ledger.leftovers)))


class _Inside:
    def __init__(self, output: Path) -> None:
        self._output = output.resolve()
        self._folders: dict[str, bool] = {}

    def __call__(self, file: str) -> bool:
        folder, name = os.path.split(file)
        if folder not in self._folders:
            self._folders[folder] = (self._output / folder).resolve().is_relative_to(self._output)
        return self._folders[folder] and name not in ("", ".", "..")


def _reconstructed(output: Path) -> Ledger:
    """For a folder of format 1, or one that was copied without its hidden files."""
    sizes = _read_list(output / FORMAT_1_LIST)
    files = {
        file: Entry(size, is_editable=file != META_FILE and not file.endswith(".arrow")) for file, size in sizes.items()
    }
    if meta := _find_meta(output, is_listed=META_FILE in sizes):
        checksums = meta.get("checksums", {})
        for file in meta["files"]:
            by_content = file in meta["shards"] or file.startswith((meta["tokenizer"]["path"], PROVENANCE_FOLDER))
            is_editable = not by_content and file != META_FILE
            files[file] = Entry(sizes.get(file), checksums.get(file), (), is_editable, by_content)
    editions = {DATA: Edition("", files | ({FORMAT_1_LIST: Entry(None)} if sizes else {}))} if files else {}
    for path in sorted(output.glob(f"export/*/{FORMAT_1_EXPORT_LIST}")):
        folder = path.parent.relative_to(output).as_posix()
        listed = {**_read_list(path, under="files"), path.name: None}
        editions[folder] = Edition("", {f"{folder}/{file}": Entry(size) for file, size in listed.items()})
    return Ledger(editions)


def _find_meta(output: Path, is_listed: bool) -> Meta | None:
    """With no list to say that it is ours, a meta file that cannot be read is in the way."""
    try:
        return read_meta(output) if (output / META_FILE).exists() else None
    except UserError as error:
        if is_listed and not isinstance(error, NewerFormat):
            return None
        raise


def _read_list(path: Path, under: str | None = None) -> dict[str, int | None]:
    try:
        listed = read_json(path)
        return msgspec.convert(listed[under] if under else listed, dict[str, int | None])
    except (OSError, ValueError, LookupError, TypeError):  # with no sound list, nothing counts as ours
        return {}


def folders_of(root: Path, files: Iterable[str]) -> set[Path]:
    """The root, and each folder between it and one of these files."""
    nearest = {file.rpartition("/")[0] for file in files}
    return {root / folder for name in nearest for folder in (Path(name), *Path(name).parents)}


def require_writable(output: Path) -> None:
    nearest = next(path for path in (output, *output.absolute().parents) if os.path.lexists(path))
    if not nearest.exists():
        raise UserError(f"{nearest} is a link to {nearest.readlink()}, which does not exist: make that folder")
    if not nearest.is_dir():
        raise UserError(f"{nearest} is a file: set `output` to a folder")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"you may not write to {nearest}: change its permissions, or change `output`")


def refuse_foreign(output: Path, ledger: Ledger, files: list[str]) -> None:
    """Stop if writing these files would replace one that is not ours."""
    for folder in sorted(folders_of(output, files) - {output}):
        if folder.is_symlink():  # the files could not all change at one instant, nor be known as ours later
            raise UserError(f"{folder} is a symbolic link: remove it. To use another disk, set `output` to it")
    for file in sorted(set(files) - ledger.files.keys() - set(ledger.leftovers)):
        if (output / file).exists() or (output / file).is_symlink():
            raise UserError(
                f"{output / file} is in the way, and shardsmith did not write it: move it, or change `output`"
            )


def refuse_edited(output: Path, ledger: Ledger) -> None:
    """Stop if publishing would lose a change that the user made to one of our files."""
    for file, entry in ledger.files.items():
        if entry.is_editable and (output / file).exists() and not entry.has_same_bytes(output / file):
            raise UserError(
                f"{output / file} has changed since shardsmith wrote it, and this run would replace it. "
                "Move it away if you want to keep it, or delete it; then run again"
            )
