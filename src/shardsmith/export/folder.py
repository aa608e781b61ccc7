"""An export's folder: what in it is ours, and how to replace that. Every run imports this, so it loads nothing heavy.

Our files come and go only while the folder is set aside under a hidden name. So a trainer finds the whole export or
none of it, the user's files in the folder are kept, and the marker tells a later run what a killed one left.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from shardsmith.config.export import LAYOUTS
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import name_of
from shardsmith.store.cache import Cache
from shardsmith.store.files import PARTIAL_SUFFIX, read_json, remove, write_json
from shardsmith.store.locks import lock
from shardsmith.store.meta import Meta

# Hidden, and above the folders whose files a trainer counts.
MARKER = ".shardsmith-export.json"


def stamp_of(settings: dict[str, Any], meta: Meta) -> str:
    """A hash of all that determines an export's bytes."""
    shaping = [settings[key] for key in ("export", "seed", "version")]
    return name_of([*shaping, meta["content"], meta["tokenizer"]["name"]])


class ExportFolder:
    def __init__(self, output: Path, name: str) -> None:
        self.name = name
        self.path = output / "export" / name
        self._aside = self.path.with_name(f".{name}.shardsmith-aside")  # may hold the user's files
        self._scratch = self.path.with_name(f".{name}{PARTIAL_SUFFIX}")  # holds ours alone

    def lock(self, cache: Cache) -> BinaryIO:
        """Take this before any change: a killed run's job may still be at work."""
        return lock(cache.root / "export" / f"{self.name}.lock")

    def holds(self, stamp: str) -> bool:
        marker = _read_marker(self.path)
        try:
            whole = all((self.path / file).stat().st_size == size for file, size in marker["files"].items())
        except (FileNotFoundError, NotADirectoryError):
            return False
        return whole and marker["stamp"] == stamp

    def refuse_foreign(self) -> None:
        """Stop at anything of the user's that we would replace, or that the trainer would take for data."""
        globs = LAYOUTS[self.name].files.split()
        folders = {self.path, *((self.path / glob).parent for glob in globs)}
        foreign = {path for path in folders if path.is_symlink() or path.is_file()}
        if os.path.lexists(self.path.parent) and not self.path.parent.is_dir():
            foreign.add(self.path.parent)
        ours = {self.path / file for file in _read_marker(self.path)["files"]}
        # A listing, because `glob` passes over a broken link.
        entries = (path for folder in folders if folder.is_dir() for path in folder.iterdir() if path not in ours)
        foreign.update(path for path in entries if any(map(path.relative_to(self.path).match, globs)))
        if foreign:
            raise UserError(
                f"{min(foreign)} is in the way of the `{self.name}` export, and shardsmith did not write it: "
                "move it, or change `output`"
            )

    @contextmanager
    def replacing(self, stamp: str) -> Iterator[tuple[Path, Path]]:
        """Yield an empty folder to fill with the export, and one for temporary files."""
        new = self._scratch / "new"
        new.mkdir(parents=True)
        try:
            yield new, self._scratch
            files = {path.relative_to(new).as_posix(): path.stat().st_size for path in _files_under(new)}
            write_json(new / MARKER, {"stamp": stamp, "files": files})
            self.refuse_foreign()
            self._set_aside()
            self._empty_aside()
            for file in (MARKER, *files):
                (self._aside / file).parent.mkdir(parents=True, exist_ok=True)
                (new / file).rename(self._aside / file)
            self._aside.rename(self.path)
        finally:
            self.recover()

    def discard(self) -> None:
        """Remove what we wrote."""
        if (self.path / MARKER).is_file() and not self.path.is_symlink():
            self._set_aside()
            self.recover()

    def recover(self) -> None:
        """Remove what a killed job left, and put the user's files back."""
        if self._scratch.is_dir():
            remove(self._scratch)
        if self._aside.is_dir():
            self._empty_aside()
            if any(self._aside.iterdir()):
                self._aside.rename(self.path)
            else:
                self._aside.rmdir()

    def _set_aside(self) -> None:
        if self.path.exists():
            self.path.rename(self._aside)

    def _empty_aside(self) -> None:
        files = [self._aside / file for file in _read_marker(self._aside)["files"]]
        # A marker can come from a folder that someone else made, so it is trusted only for what lies inside.
        for path in set(files) & set(_files_under(self._aside)):
            path.unlink()
        for folder in {path.parent for path in files} & set(self._aside.glob("*")):
            with suppress(OSError):  # it holds a file of the user's
                folder.rmdir()
        (self._aside / MARKER).unlink(missing_ok=True)


def discard_stale_exports(cache: Cache, output: Path, keys: dict[str, str], meta: Meta) -> None:
    """Keep only the exports that `keys` asks for and that hold the data set of `meta`."""
    for name in LAYOUTS:
        folder = ExportFolder(output, name)
        with folder.lock(cache):
            folder.recover()
            if name not in keys or not folder.holds(stamp_of(cache.settings(keys[name]), meta)):
                folder.discard()
    with suppress(OSError):  # it is missing, or holds something
        (output / "export").rmdir()


def _files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _read_marker(folder: Path) -> dict[str, Any]:
    """With no sound marker, nothing in the folder counts as ours."""
    try:
        marker = read_json(folder / MARKER)
        return {"stamp": marker["stamp"], "files": dict(marker["files"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {"stamp": None, "files": {}}
