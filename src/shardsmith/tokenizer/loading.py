"""Load a `transformers` tokenizer from the Hub, a folder or a bare file."""

from pathlib import Path
from typing import Any

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.tokenizer.origin import local_path

HUB_CURE = (
    "No file or folder has that name either. Check `tokenizer`, `tokenizer.revision` and the network; "
    "a gated model needs `hf auth login`."
)
LOCAL_CURE = "Set `tokenizer` to a saved tokenizer's folder, a tokenizer.json, a vocab.txt or a SentencePiece model."


def load_tokenizer(settings: Tokenizer) -> Any:
    from transformers import AutoTokenizer

    from shardsmith.tokenizer.bare_files import assign_roles, bare_file, load_bare_file

    path = local_path(settings)
    cure = LOCAL_CURE if path else HUB_CURE
    try:
        if file := path and bare_file(path):
            tokenizer = load_bare_file(file, settings)
        else:
            tokenizer = AutoTokenizer.from_pretrained(
                path or settings.name,
                revision=settings.revision,
                local_files_only=bool(hub_commit(settings)) and not _hub_answers(str(settings.name)),
                trust_remote_code=False,
            )
            assign_roles(tokenizer, settings.special_tokens)
    except UserError:
        raise
    except Exception as error:  # a bad file raises anything from KeyError to a plain Exception
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"tokenizer: cannot load {settings.name} ({type(error).__name__}: {cause}). {cure}") from error
    # Where the vocabulary file is missing, `transformers` makes up a vocabulary of little but special tokens.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise UserError(f"tokenizer: {settings.name} has no vocabulary beyond its special tokens. {cure}")
    return tokenizer


def _hub_answers(name: str) -> bool:
    """With no network, `transformers` retries for minutes before it turns to the Hub's cache."""
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError

    try:
        model_info(name, expand=["sha"], timeout=20)
    except HfHubHTTPError:  # loading explains it better
        return True
    except Exception:  # the type is that of whichever HTTP library the client uses
        return False
    return True


def hub_commit(settings: Tokenizer) -> str | None:
    """The commit that `load_tokenizer` last took from the Hub, as its cache records it."""
    from huggingface_hub import try_to_load_from_cache

    if settings.name is None or local_path(settings):
        return None
    names = ("tokenizer.json", "tokenizer_config.json", "config.json")
    files = (try_to_load_from_cache(settings.name, name, revision=settings.revision) for name in names)
    return next((Path(file).parent.name for file in files if isinstance(file, str)), None)
