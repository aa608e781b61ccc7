"""Zip and tar archives as folders, read without unpacking them to disk."""

import bz2
import copy
import io
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from shardsmith.core.errors import UserError
from shardsmith.core.wording import printable
from shardsmith.split.folders import SplitChooser, is_data, is_hidden, matches
from shardsmith.split.formats import archive_of
from shardsmith.split.readers.settings import Reading

MAX_HEADER_BYTES = 2**24  # of a long name or an extended header, which `tarfile` reads whole
EXTENDED_HEADERS = (b"L", b"K", b"x", b"X", b"g")
UNPACK = "Unpack the archive, and name that folder in `path`."


class Entry(NamedTuple):
    path: str  # inside the archive
    open: Callable[[], Any]
    can_seek: bool
    target: str | None = None  # of a link, from the top of the archive


def members(
    name: str, stream: IO[bytes], kind: str, can_seek: bool, reading: Reading
) -> Iterator[tuple[str, IO[bytes], bool]]:
    """The name of each data file, its stream, and whether that can seek. A stream closes when the next is taken."""
    chooser = SplitChooser(name, reading.split)
    is_the_split = chooser.names_the_split(name)
    # The members of `train.zip` or `train/00.tar` are judged as if they lay in a folder `train`.
    folder = f"{reading.split}/" if is_the_split and any(map(chooser.is_only_the_split, name.split("/")[-2:])) else ""

    def is_matched(parts: list[str]) -> bool:
        return not any(map(is_hidden, parts)) and (not reading.inside or matches(parts, reading.inside.split("/")))

    def is_chosen(path: str) -> bool:
        return chooser.takes(folder + path, if_unnamed=is_the_split or bool(archive_of(path)))

    has_match = False
    for entry in _zip(name, stream) if kind == "zip" else _tar(name, stream, can_seek):
        parts = _parts(entry.path)
        if not (parts and is_matched(parts) and is_data(parts[-1], reading.format)):
            continue
        has_match = True
        path = printable("/".join(parts))  # a name that is not UTF-8 could not be stored
        if not is_chosen(path):
            continue
        if entry.target is None:
            with entry.open() as member:
                yield f"{name}/{path}", member, entry.can_seek
        # A link adds nothing if its target is read too. If not, its data would be missing.
        elif entry.target.startswith(("/", "../")):
            raise UserError(
                f"{name}/{path} is a link to {printable(entry.target)}, which is outside the archive. "
                "Make the archive again with the file itself, as `tar --dereference` does."
            )
        elif not (is_matched(_parts(entry.target)) and is_chosen(printable(entry.target))):
            raise UserError(
                f"{name}/{path} is a link to {printable(entry.target)}, which this source does not read. {UNPACK}"
            )
    if reading.inside and not has_match:
        raise UserError(f"No file inside {name} matches {reading.inside}. Check the source's `path`.")
    chooser.finish()


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..")]


def _zip(name: str, stream: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(stream) as archive:
        if not {"[Content_Types].xml", "META-INF/manifest.xml"}.isdisjoint(archive.namelist()):
            raise UserError(f"{name} is an Excel or other office file. Save it as CSV UTF-8, or as plain text.")
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename.split("/")):
            path = entry.filename.replace("\\", "/")  # as older PowerShell writes it
            open_member = partial(_open_in_zip, name, archive, entry)
            target = None
            if stat.S_ISLNK(entry.external_attr >> 16):
                target = _target_of(path, open_member().read(4096).decode(errors="replace"))
            if not path.endswith("/"):
                # Seeking back in a zip member reads it again from its start.
                yield Entry(path, open_member, can_seek=False, target=target)


def _open_in_zip(name: str, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise UserError(f"{name}/{entry.filename} is encrypted. {UNPACK}")
    try:
        # `zipfile` bounds what one read unpacks only for deflate. With these two, a small file could fill memory.
        if entry.compress_type == zipfile.ZIP_BZIP2:
            return bz2.open(archive.open(_as_stored(entry)))
        if entry.compress_type == zipfile.ZIP_LZMA:
            return io.BufferedReader(_SmallReads(archive.open(entry)))
        return archive.open(entry)
    except NotImplementedError as error:
        raise UserError(f"{name}/{entry.filename}: {error}. {UNPACK}") from None


def _as_stored(entry: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """An entry that gives the member's bytes still compressed. Bzip2 has checksums of its own."""
    stored = copy.copy(entry)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del stored.CRC
    return stored


class _SmallReads(io.RawIOBase):
    """Takes 4 KB at a time, which LZMA can unpack to no more than about 30 MB."""

    def __init__(self, member: IO[bytes]) -> None:
        self._member = member

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._member.read(min(len(buffer), 4096))
        buffer[: len(data)] = data
        return len(data)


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

        def _proc_member(self, archive: tarfile.TarFile) -> Any:
            """The hook that `tarfile` gives subclasses, between a header and what follows it."""
            if self.type in EXTENDED_HEADERS and self.size > MAX_HEADER_BYTES:
                raise tarfile.ReadError(f"a header at byte {self.offset:,} claims {self.size:,} bytes")
            return super()._proc_member(archive)  # type: ignore[misc]

    # `ignore_zeros` reads on past an end mark, to the archives that were appended with `cat`.
    with tarfile.open(fileobj=stream, mode="r:" if can_seek else "r|", tarinfo=Header, ignore_zeros=True) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep a header for each file
            if entry.isfile() or entry.issym() or entry.islnk():
                target = None
                if entry.issym():
                    target = _target_of(entry.name, entry.linkname)
                elif entry.islnk():
                    target = "/".join(_parts(entry.linkname))
                yield Entry(entry.name, partial(archive.extractfile, entry), can_seek, target)


def _target_of(link: str, relative_target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), relative_target))
