"""Save a tokenizer as a folder that depends on its content alone."""

from pathlib import Path
from typing import Any

import orjson

from shardsmith.core.errors import UserError
from shardsmith.store.files import read_json, write_json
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
            f"tokenizer: {type(tokenizer).__name__} is not a `transformers` tokenizer built on the `tokenizers` "
            "library, which shardsmith needs. Set `tokenizer` to one that has a tokenizer.json."
        )
    tokenizer.save_pretrained(folder)
    _tidy_pipeline(folder / "tokenizer.json")
    config = folder / "tokenizer_config.json"
    write_json(config, {key: value for key, value in read_json(config).items() if key not in INCIDENTAL_SETTINGS})
    describe(tokenizer).save(folder)


def _tidy_pipeline(path: Path) -> None:
    stored = orjson.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    if stored["model"]["type"] == "Unigram":
        stored["model"]["vocab"] = [(piece, _spell(score)) for piece, score in stored["model"]["vocab"]]
    path.write_bytes(orjson.dumps(stored, option=orjson.OPT_INDENT_2))


def _spell(score: float) -> float | orjson.Fragment:
    """The score in digits that `tokenizers` reads back exactly, as its last bit can decide how a word is split.

    It rounds the digits to a float and then divides by a power of ten, so the digits must need no rounding. For about
    one score in a thousand there are no such digits.
    """
    for places in range(12, 20):
        digits = round(score * 10**places)
        if abs(digits) < 2**64 and digits / 10**places == score:
            return orjson.Fragment(f"{digits}e-{places}")
    return score
