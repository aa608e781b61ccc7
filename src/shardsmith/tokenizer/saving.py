"""Save a tokenizer as a folder that depends on its content alone."""

import copy
from pathlib import Path
from typing import Any

from shardsmith.errors import UserError
from shardsmith.files import read_json, write_json
from shardsmith.tokenizer.description import describe

# What `transformers` notes of where a tokenizer came from, and of the padding and truncation stored in it.
INCIDENTAL_SETTINGS = {
    *("is_local", "local_files_only", "name_or_path", "revision", "tokenizer_file", "vocab_file", "merges_file"),
    *("max_length", "stride", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id"),
}


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Write a folder that `AutoTokenizer` and `Encoder` load. `tokenizer`, from `transformers`, is left as it is."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"tokenizer: {type(tokenizer).__name__} is not built on the `tokenizers` library, which shardsmith needs. "
            "Set `tokenizer` to one that has a tokenizer.json."
        )
    if tokenizer.backend_tokenizer.padding or tokenizer.backend_tokenizer.truncation:
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
    tokenizer.save_pretrained(folder)
    config = folder / "tokenizer_config.json"
    write_json(config, {key: value for key, value in read_json(config).items() if key not in INCIDENTAL_SETTINGS})
    describe(tokenizer).save(folder)
