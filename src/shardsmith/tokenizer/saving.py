"""Save a tokenizer as a folder that depends on its content alone, and that `transformers` 4 and 5 read alike."""

from pathlib import Path
from typing import Any, get_args

import orjson

from shardsmith.config.tokenizer import Role
from shardsmith.core.errors import UserError
from shardsmith.store.files import read_json, write_json
from shardsmith.tokenizer.description import describe

# What `transformers` notes of where a tokenizer came from, and of the padding and truncation stored in it.
INCIDENTAL_SETTINGS = {
    *("is_local", "local_files_only", "name_or_path", "revision", "tokenizer_file", "vocab_file", "merges_file"),
    *("max_length", "stride", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id"),
}
# What `transformers` 4 would misread, and what only a model's own tokenizer class has a use for.
UNPORTABLE_SETTINGS = {"extra_special_tokens", "model_specific_special_tokens", "auto_map", "fix_mistral_regex"}


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Write a folder that `AutoTokenizer` and `Encoder` load. `tokenizer`, from `transformers`, is left as it is."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"tokenizer: {type(tokenizer).__name__} is not a `transformers` tokenizer built on the `tokenizers` "
            "library, which shardsmith needs. Set `tokenizer` to one that has a tokenizer.json."
        )
    tokenizer.save_pretrained(folder)
    _tidy_pipeline(folder / "tokenizer.json")
    _tidy_config(folder / "tokenizer_config.json", tokenizer)
    describe(tokenizer).save(folder)


def _tidy_config(path: Path, tokenizer: Any) -> None:
    left_out = INCIDENTAL_SETTINGS | UNPORTABLE_SETTINGS
    config = {key: value for key, value in read_json(path).items() if key not in left_out}
    # The general class takes tokenizer.json as it stands. A model's own class rebuilds it, each release in its way.
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    for default_of_class in ("model_input_names", "padding_side", "truncation_side"):
        config[default_of_class] = getattr(tokenizer, default_of_class)
    # `transformers` 4 forces this setting on the pre-tokenizer.
    config["add_prefix_space"] = getattr(tokenizer.backend_tokenizer.pre_tokenizer, "add_prefix_space", False)
    config["additional_special_tokens"] = tokenizer.extra_special_tokens
    roles = {f"{role}_token" for role in get_args(Role)}
    if named := {name: token for name, token in tokenizer.special_tokens_map.items() if name not in roles}:
        config["extra_special_tokens"] = named
    write_json(path, dict(sorted(config.items())))


def _tidy_pipeline(path: Path) -> None:
    stored = orjson.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    if stored["model"]["type"] == "Unigram":
        stored["model"]["vocab"] = [(piece, _spell_score(score)) for piece, score in stored["model"]["vocab"]]
    if stored["model"]["type"] == "BPE":
        stored["model"]["merges"] = _spell_merges(stored["model"]["merges"])
    path.write_bytes(orjson.dumps(stored, option=orjson.OPT_INDENT_2))


def _spell_merges(pairs: list[list[str]]) -> list[str] | list[list[str]]:
    """Merges as "left right", the only form that `tokenizers` read before 0.20, unless it would misread one."""
    lines = [" ".join(pair) for pair in pairs]
    return pairs if any(line.count(" ") > 1 or line.startswith("#version") for line in lines) else lines


def _spell_score(score: float) -> float | orjson.Fragment:
    """The score in digits that `tokenizers` reads back exactly, as its last bit can decide how a word is split.

    It rounds the digits to a float and then divides by a power of ten, so the digits must need no rounding. For about
    one score in a thousand there are no such digits.
    """
    for places in range(12, 20):
        digits = round(score * 10**places)
        if abs(digits) < 2**64 and digits / 10**places == score:
            return orjson.Fragment(f"{digits}e-{places}")
    return score
