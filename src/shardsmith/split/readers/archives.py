"""Zip and tar archives as folders, read without unpacking them to disk."""

import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from shardsmith.core.errors import UserError
from shardsmith.core.wording import printable
from shardsmith.split.folders import SplitChooser, is_data, is_hidden, matches
from shardsmith.split.formats import archive_of
from shardsmith.split.readers.settings import Reading

Entry = tuple[
    str, Callable[[], Any], bool
]  # a file's path inside the archive, what opens it, and whether that can seek


def members(
    name: str, stream: IO[bytes], kind: str, can_seek: bool, reading: Reading
) -> Iterator[tuple[str, IO[bytes], bool]]:
    """The name of each data file, its stream, and whether that can seek. A stream closes when the next is taken."""
    chooser = SplitChooser(name, reading.split)
    is_the_split = chooser.split_of(name)[0] == (reading.split or "").lower()
    has_match = False
    for path, open_member, member_can_seek in _zip(name, stream) if kind == "zip" else _tar(name, stream, can_seek):
        parts = [part for part in path.split("/") if part not in ("", ".", "..")]
        if not parts or any(map(is_hidden, parts)) or not is_data(parts[-1], reading.format):
            continue
        if reading.inside and not matches(parts, reading.inside.split("/")):
            continue
        has_match = True
        path = printable("/".join(parts))  # a name that is not UTF-8 could not be stored
        if chooser.takes(path, if_unnamed=is_the_split or bool(archive_of(path))):
            with open_member() as member:
                yield f"{name}/{path}", member, member_can_seek
    if reading.inside and not has_match:
        raise UserError(f"No file inside {name} matches {reading.inside}. Check the source's `path`.")
    chooser.finish()


def _zip(name: str, stream: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(stream) as archive:
        if not {"[Content_Types].xml", "META-INF/manifest.xml"}.isdisjoint(archive.namelist()):
            raise UserError(f"{name} is an Excel or other office file. Save it as CSV UTF-8, or as plain text.")
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename.split("/")):
            if stat.S_ISLNK(entry.external_attr >> 16):
                _require_inside(
                    name, entry.filename, _open_in_zip(name, archive, entry).read(4096).decode(errors="replace")
                )
            elif not entry.is_dir():
                # Seeking back in a zip member reads it again from its start.
                yield entry.filename.replace("\\", "/"), partial(_open_in_zip, name, archive, entry), False


def _open_in_zip(name: str, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise UserError(f"{name}/{entry.filename} is encrypted. Unpack the archive, and name that folder in `path`.")
    try:
        return archive.open(entry)
    except NotImplementedError as error:
        raise UserError(
            f"{name}/{entry.filename}: {error}. Unpack the archive, and name that folder in `path`."
        ) from None


def _tar(name: str, stream: IO[bytes], can_seek: bool) -> Iterator[Entry]:
    class Header(tarfile.TarInfo):
        """Left alone, `tarfile` takes a damaged or missing header for the end of the archive."""

        follows_end_mark = False

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            try:
                header = super().fromtarfile(archive)
            except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
                cls.follows_end_mark = True
                raise
            except tarfile.HeaderError as error:
                if cls.follows_end_mark and isinstance(error, tarfile.EmptyHeaderError):  # type: ignore[attr-defined]
                    raise
                raise tarfile.ReadError(f"{error} at byte {archive.offset:,}") from None
            cls.follows_end_mark = False
            return header

    # `ignore_zeros` reads on past an end mark, to the archives that were appended with `cat`.
    with tarfile.open(fileobj=stream, mode="r:" if can_seek else "r|", tarinfo=Header, ignore_zeros=True) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep a header for each file
            if entry.issym():
                _require_inside(name, entry.name, entry.linkname)
            elif entry.isfile():
                yield entry.name, partial(archive.extractfile, entry), can_seek


def _require_inside(name: str, link: str, target: str) -> None:
    """A link to another member adds nothing, because a file is read once. The data behind any other is missing."""
    if posixpath.normpath(posixpath.join(posixpath.dirname(link), target)).startswith(("/", "../")):
        raise UserError(
            f"{name}/{link} is a link to {target}, which is outside the archive. "
            "Make the archive again with the file itself, as `tar --dereference` does."
        )
