"""What determines a fetched tokenizer. This runs before every run, so it uses no network and imports nothing heavy."""

import re
from pathlib import Path
from typing import Any

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum, name_of

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
FILE_SUFFIXES = (".json", ".txt", ".model", ".spm")
# The files of a model's folder that `transformers` may read for its tokenizer.
TOKENIZER_FILES = re.compile(r"config\.json|(.*(token|vocab|merges|tekken).*\.(json|txt))|.*\.(model|spm|jinja)")


def origin(settings: Tokenizer) -> dict[str, Any]:
    assert settings.name is not None, "a trained tokenizer has no origin"
    options = settings.model_dump(include={"name", "revision", "special_tokens", "lowercase"})
    path = local_path(settings)
    if path is None:
        return options
    files = [file for file in path.iterdir() if TOKENIZER_FILES.fullmatch(file.name)] if path.is_dir() else [path]
    return {**options, "content": name_of({file.name: checksum(file) for file in files if file.is_file()})}


def local_path(settings: Tokenizer) -> Path | None:
    """The file or folder that the settings name, or None for a Hub name."""
    name = settings.name or ""
    path = Path(name).expanduser()
    is_local = bool(name) and path.exists()
    if not is_local and (name.endswith(FILE_SUFFIXES) or not HUB_NAME.fullmatch(name)):
        raise UserError(f"tokenizer: there is no file or folder {name!r} in {Path.cwd()}, and it is no Hub name.")
    if is_local and settings.revision:
        raise UserError(f"tokenizer: {name} is a local path, which has no revisions. Remove `tokenizer.revision`.")
    if settings.lowercase is not None and not (is_local and path.suffix == ".txt"):
        raise UserError(f"tokenizer: {name} sets its own case. `tokenizer.lowercase` is for a bare vocab.txt.")
    return path if is_local else None
