"""Load a `transformers` tokenizer from the Hub, a folder or a bare file."""

import re
from pathlib import Path
from typing import Any

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.tokenizer.hub import HubState, hub_state
from shardsmith.tokenizer.origin import local_files, local_path
from shardsmith.tokenizer.special_tokens import add_tokens, assign_roles

HUB_CURE = (
    "No file or folder has that name either. Check `tokenizer`, `tokenizer.revision` and the network; "
    "a gated model needs `hf auth login`."
)
LOCAL_CURE = (
    "Set `tokenizer` to a saved tokenizer's folder, a tokenizer.json, a vocab.txt, a vocab.json beside its "
    "merges.txt, or a SentencePiece model."
)
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
TIKTOKEN_LINES = re.compile(rb"([A-Za-z0-9+/]+=* \d+\r?\n){2}")


def load_tokenizer(settings: Tokenizer, state: HubState | None = None) -> Any:
    """`state` is that of the Hub, if the caller has asked already."""
    path = local_path(settings)
    cure = LOCAL_CURE if path else HUB_CURE
    try:
        tokenizer = _load_local(path, settings) if path else _load_from_hub(settings, state or hub_state(settings))
        # Where the vocabulary file is missing, `transformers` makes up a vocabulary of little but special tokens.
        if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
            raise UserError(f"tokenizer: {settings.name} has no vocabulary beyond its special tokens. {cure}")
    except Exception as error:  # a bad file raises anything from KeyError to a plain Exception
        if path:
            _refuse_look_alikes(path)
        if isinstance(error, UserError):
            raise
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"tokenizer: cannot load {settings.name} ({type(error).__name__}: {cause}). {cure}") from error
    add_tokens(tokenizer, settings.add_tokens)
    assign_roles(tokenizer, settings.special_tokens)
    return tokenizer


def _load_from_hub(settings: Tokenizer, state: HubState) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(
        settings.name, revision=settings.revision, local_files_only=state is HubState.DOWN, trust_remote_code=False
    )


def _load_local(path: Path, settings: Tokenizer) -> Any:
    from transformers import AutoTokenizer

    from shardsmith.tokenizer.bare_files import bare_file, load_bare_file

    # Read as a list of pieces or as a chat template, a pointer would raise no error.
    for file in local_files(path):
        if file.suffix in (".txt", ".jinja"):
            _refuse_pointer(file)
    if bare := bare_file(path):
        return load_bare_file(bare, settings)
    return AutoTokenizer.from_pretrained(path, trust_remote_code=False)


def _refuse_look_alikes(path: Path) -> None:
    """Name the real cause, if loading failed on a file that only has the name of a tokenizer's."""
    for file in local_files(path):
        _refuse_pointer(file)
    for file in local_files(path):
        if TIKTOKEN_LINES.match(_start_of(file)):
            raise UserError(
                f"tokenizer: {file} is a tiktoken file, which holds neither the pattern that splits words nor the "
                "special tokens. Set `tokenizer` to the model's Hub name, or to its tokenizer.json."
            ) from None


def _refuse_pointer(file: Path) -> None:
    if _start_of(file).startswith(LFS_POINTER):
        raise UserError(
            f"tokenizer: {file} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository, or "
            "set `tokenizer` to the model's Hub name."
        ) from None


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(1024)
