"""Open a file, unpack its compression, and tell by its first bytes when it is not what its name says.

Planning uses this too, so heavy libraries are imported where they are needed.
"""

import io
import lzma
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url
from shardsmith.split.stamps import Stamp

SIGNATURE_BYTES = 512
READ_BYTES = 2**16
LONGEST_ZSTD_WINDOW = 31  # as a power of two: what `zstd --long=31` writes, as in Reddit's dumps

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]


class Kind(NamedTuple):
    signature: bytes  # a pattern for the file's first bytes
    description: str
    cure: str


KINDS = {
    "lfs": Kind(
        rb"version https://git-lfs\.github\.com/spec/v1\r?\n(oid|ext-)",
        "a Git LFS pointer, not the data",
        "Run `git lfs pull` in its repository, or download the file itself",
    ),
    "gzip": Kind(rb"\x1f\x8b\x08", "compressed with gzip", "End its name in .gz"),
    "zstd": Kind(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "compressed with zstd", "End its name in .zst"),
    "bz2": Kind(rb"BZh[1-9]1AY&SY", "compressed with bzip2", "End its name in .bz2"),
    "xz": Kind(rb"\xfd7zXZ\0", "compressed with xz", "End its name in .xz"),
    "zip": Kind(rb"PK(\x03\x04|\x05\x06)", "a zip archive", "To read it as a folder, end its name in .zip"),
    "tar": Kind(
        rb".{257}ustar(\x0000|  \0)",
        "a tar archive",
        "To read it as a folder, give its name the ending .tar, before any ending for compression",
    ),
    "parquet": Kind(rb"PAR1\x15", "a Parquet file", "Set `format: parquet`"),
    "arrow": Kind(rb"ARROW1\0\0|\xff\xff\xff\xff..\0\0\x10\0\0\0", "an Arrow file", "Set `format: arrow`"),
    "xls": Kind(rb"\xd0\xcf\x11\xe0", "an Excel or Word file", "Save it as CSV UTF-8, or as plain text"),
    "pdf": Kind(rb"%PDF-\d\.\d\s+%[\x80-\xff]", "a PDF file", "Save its text as plain text"),
    "image": Kind(rb"\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef]", "an image", "Leave it out with a glob in `path`"),
    "packed": Kind(rb"7z\xbc\xaf|Rar!\x1a\x07|\x04\x22\x4d\x18", "packed with 7z, RAR or LZ4", "Unpack it"),
}
SIGNATURES = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), kind.signature) for name, kind in KINDS.items()), re.DOTALL
)


def opener_for(files: Sequence[Stamp], commit: str | None, until: int | None = None) -> Opener:
    """Every file that a source names is opened by one of these. The stream is buffered, and can seek."""
    if not (files and is_url(files[0]["path"])):
        return open_file
    from shardsmith.split.remote_files import RemoteFiles

    return RemoteFiles(files, commit, until).open


def open_file(path: str) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the source's `path`.") from None


def kind_of(stream: Any) -> str | None:
    """Which of `KINDS` a buffered stream holds, if any. Nothing is consumed."""
    found = SIGNATURES.match(stream.peek(SIGNATURE_BYTES))
    return found.lastgroup if found else None


def wrong_kind(name: str, kind: str) -> UserError:
    return UserError(f"{name} is {KINDS[kind].description}. {KINDS[kind].cure}.")


def decompressed(stream: IO[bytes], compression: str, is_archive: bool = False) -> IO[bytes]:
    """A buffered stream of every member, frame or stream in turn. Damage to any of them raises an error."""
    if compression == "xz":
        return io.BufferedReader(_XzStreams(stream), READ_BYTES)
    if compression == "zstd":
        zstd = _zstd()
        return zstd.open(stream, options={zstd.DecompressionParameter.window_log_max: LONGEST_ZSTD_WINDOW})
    if compression == "gzip" and is_archive:
        import gzip

        # The tar of macOS and BSD pads what it writes to a pipe with zeros, which Arrow's faster reader refuses.
        return gzip.open(stream)  # type: ignore[return-value]
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(stream, compression), READ_BYTES)


def zstd_window_bytes(path: str, opener: Opener = open_file) -> int:
    """The memory that unpacking the file's first frame takes, if its header says."""
    with opener(path) as stream:
        header = stream.read(6)
    has_window = len(header) == 6 and header.startswith(b"\x28\xb5\x2f\xfd") and not header[4] & 0b100000
    return 2 ** min(10 + (header[5] >> 3), LONGEST_ZSTD_WINDOW) if has_window else 0


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Turn the errors of the libraries that unpack and parse into one that names the file."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, _damage_errors()):
            raise
        raise UserError(
            f"{name} cannot be read: {str(error).strip().rstrip('.')}. If it is cut short or damaged, copy it again; "
            "if it is another kind of file, correct its ending or `format`."
        ) from None


def _damage_errors() -> tuple[type[Exception], ...]:
    import tarfile
    import zipfile
    import zlib

    import pyarrow as pa

    codecs = lzma.LZMAError, zlib.error, _zstd().ZstdError
    return OSError, EOFError, pa.ArrowException, tarfile.TarError, zipfile.BadZipFile, *codecs


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class _XzStreams(io.RawIOBase):
    """`lzma.open` takes padding between streams, or damage at the start of a later one, for the end of the file."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        self._stream = lzma.LZMADecompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._packed.read(READ_BYTES)):
                        return 0
                self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif self._stream.needs_input and not (packed := self._packed.read(READ_BYTES)):
                raise EOFError("the file ends inside an xz stream")
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
