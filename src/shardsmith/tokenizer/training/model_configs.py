"""Model configs whose vocabulary size and special ids are those of a tokenizer."""

import json
import shutil
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING, AutoConfig, AutoTokenizer

from shardsmith.config.training import Training
from shardsmith.core.errors import UserError
from shardsmith.store.files import write_text
from shardsmith.tokenizer.training.presets import PRESETS

# Models that number positions from the pad id plus one, and so need a longer table than their rows.
OFFSET_POSITIONS = ("roberta", "roberta-prelayernorm", "xlm-roberta", "camembert", "longformer", "data2vec-text")
# Where a tokenizer lacks a role that a model asks for, another stands in.
STAND_INS = {"bos": "cls", "eos": "sep", "cls": "bos", "sep": "eos", "decoder_start": "pad", "forced_eos": "eos"}


def load_templates(training: Training) -> dict[str, Any]:
    """A `transformers` config for each folder name."""
    template = training.model_template
    if template is None:
        return {name: AutoConfig.for_model(**keys) for name, keys in PRESETS[training.preset].model_configs.items()}
    keys = {"model_type": template} if isinstance(template, str) else template
    if keys["model_type"] not in CONFIG_MAPPING:
        raise UserError(
            f"`tokenizer.train.model_template`: {keys['model_type']!r} is neither a file nor a model type that "
            "transformers knows. For a model on the Hub, download its config.json and give that path"
        )
    try:
        config = AutoConfig.for_model(**keys)
    except Exception as error:  # config classes raise errors of many types
        raise UserError(f"`tokenizer.train.model_template` is not a valid config: {error}") from None
    if not hasattr(config, "vocab_size"):
        raise UserError(
            f"`tokenizer.train.model_template`: {keys['model_type']!r} has no `vocab_size`; take a text model"
        )
    return {"model": config}


def save_model_folders(templates: dict[str, Any], tokenizer: Any, folder: Path) -> list[str]:
    """Give each config a folder inside that of the saved tokenizer, and return notes for the user.

    Each gets a copy of the tokenizer, since `AutoTokenizer` makes up an empty one for a folder that has only a config.
    """
    files, notes = list(folder.iterdir()), []
    for name, config in templates.items():
        (folder / name).mkdir()
        for file in files:
            shutil.copy(file, folder / name)
        write_text(folder / name / "config.json", _fit_config(config, tokenizer))
        if not _loads_as(type(tokenizer), folder / name):
            notes.append(
                f"Load the tokenizer from tokenizer/, not from tokenizer/{name}/: beside a {config.model_type} config, "
                "transformers splits words in that model's way."
            )
    return notes


def _loads_as(tokenizer_class: type, folder: Path) -> bool:
    """For a few model types, `AutoTokenizer` ignores the saved class and takes the model's own."""
    try:
        return type(AutoTokenizer.from_pretrained(folder)) is tokenizer_class
    except Exception:  # that class may want another kind of vocabulary
        return False


def _fit_config(config: Any, tokenizer: Any) -> str:
    """The text of a `config.json` for this tokenizer."""
    config.vocab_size = len(tokenizer)
    roles = {key.removesuffix("_token_id") for key in config.to_dict() if key.endswith("_token_id")}
    for role in sorted(roles | {"pad", "bos", "eos"} | ({"decoder_start"} if config.is_encoder_decoder else set())):
        ids = (getattr(tokenizer, f"{name}_token_id", None) for name in (role, STAND_INS.get(role, role)))
        setattr(config, f"{role}_token_id", next((token for token in ids if token is not None), None))
    if hasattr(config, "max_position_embeddings"):
        offset = 2 if config.model_type in OFFSET_POSITIONS else 0
        config.max_position_embeddings = max(config.max_position_embeddings, tokenizer.model_max_length + offset)
    keys = json.loads(config.to_json_string())
    # An upgrade that changes nothing else should not rename the tokenizer.
    del keys["transformers_version"]
    return json.dumps(keys, indent=2, sort_keys=True) + "\n"
