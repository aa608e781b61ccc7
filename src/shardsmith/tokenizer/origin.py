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
TOKENIZER_FILES = re.compile(
    r"(config|encoder|chat_template)\.json"
    r"|.*(token|vocab|merges|tekken).*\.(json|txt)"
    r"|.*\.(model|spm|bpe|jinja|tiktoken)"
)
# The names of a BPE vocabulary and of its merges. The first pair may have a prefix, as in gpt2-vocab.json.
MERGES_OF = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}


def origin(settings: Tokenizer) -> dict[str, Any]:
    assert settings.name is not None, "a trained tokenizer has no origin"
    options = settings.model_dump(include={"name", "revision", "special_tokens", "lowercase", "add_tokens"})
    path = local_path(settings)
    if path is None:
        return options
    return {**options, "content": name_of({file.name: checksum(file) for file in local_files(path)})}


def local_files(path: Path) -> list[Path]:
    """The files that loading this file or folder may read."""
    if path.is_dir():
        files = [*path.iterdir(), *path.glob("additional_chat_templates/*")]
        return sorted(file for file in files if TOKENIZER_FILES.fullmatch(file.name) and file.is_file())
    return [file for file in (path, merges_beside(path)) if file and file.is_file()]


def merges_beside(path: Path) -> Path | None:
    """Where the merges belong, if the file has the name of a BPE vocabulary."""
    for vocabulary, merges in MERGES_OF.items():
        if path.name.endswith(vocabulary):
            return path.with_name(path.name.removesuffix(vocabulary) + merges)
    return None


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
