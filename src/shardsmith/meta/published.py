"""Read an output folder's meta file."""

from pathlib import Path
from typing import Any

from shardsmith.errors import UserError
from shardsmith.files import read_json

META_FILE = "dataset_meta.json"
FORMAT_VERSION = 1


def read_meta(output: Path) -> dict[str, Any]:
    path = output / META_FILE
    try:
        meta = read_json(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{output} holds no {META_FILE}: name the folder that `output` names, after a run") from None
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}): remove {output} and run the workflow again") from None
    if not isinstance(meta, dict) or not {"format_version", "build", "files"} <= meta.keys():
        raise UserError(f"{path} was not written by shardsmith: name another folder")
    if meta["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path} has format version {meta['format_version']}, which needs a newer shardsmith")
    return meta


def is_published(output: Path, build: str) -> bool:
    """Whether the folder holds the whole of what that build published."""
    try:
        meta = read_meta(output)
        sizes_match = all((output / path).stat().st_size == shard["bytes"] for path, shard in meta["shards"].items())
    except (UserError, FileNotFoundError, KeyError):
        return False
    return meta["build"] == build and sizes_match and all((output / path).exists() for path in meta["files"])
