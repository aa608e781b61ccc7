"""Find the files of an output folder that is given as a path or as a URL."""

from os import PathLike
from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.core.urls import is_url, public_name

URL_FILE = ".shardsmith-url"  # marks the local copy of a folder, and holds that folder's URL

Location = str | PathLike[str]


def local_folder(location: Location) -> Path:
    """It holds the meta file and the tokenizer that is named after its content. Reach any other file with `fetched`."""
    if not is_url(location):
        return Path(location)
    from shardsmith.store.remote.copies import start_copy

    return start_copy(str(location))


def fetched(folder: Path, file: str) -> Path:
    """The path of one of the folder's files. In the copy of a URL, it is downloaded if it is not there yet."""
    if (folder / URL_FILE).exists():
        from shardsmith.store.remote.copies import fetch_into

        fetch_into(folder, file)
    return folder / file


def name_of_output(location: Location) -> str:
    """How messages name it: a URL without its secrets, also when its local copy is given."""
    if is_url(location):
        try:
            return public_name(str(location)).rstrip("/")
        except ValueError as error:
            raise UserError(str(error)) from None
    marker = Path(location, URL_FILE)
    return marker.read_text(encoding="utf-8") if marker.is_file() else str(Path(location))
