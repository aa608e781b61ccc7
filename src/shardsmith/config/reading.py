"""Read config files, and say in plain words what is wrong with them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from shardsmith.config.model import Config
from shardsmith.core.errors import UserError
from shardsmith.core.urls import hiding_secrets

DEFAULT_FILE = Path("config.yaml")
SHORT_KEYS = {
    "decontaminate": "against",
    "dedup": None,
    "mix": "tokens",
}  # what a plain value stands for, where it is not `name`


def read_config(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Config:
    """Merge `files` (config.yaml if there are none), then `overrides`, and check the result."""
    files = files or [DEFAULT_FILE]
    values: dict[str, Any] = {}
    for layer in (*map(_read_yaml, files), _retyped(overrides or {})):
        values = _merge(values, layer)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        faults = dict(reversed([_describe(fault) for fault in error.errors()]))
        lines = (f"\n  {key}: {fault}" if key else f"\n  {fault}" for key, fault in reversed(faults.items()))
        places = ", ".join(file.name for file in files) + (" or --config" if overrides else "")
        raise UserError(f"in {places}:{hiding_secrets(''.join(lines))}") from None


def _retyped(value: Any) -> Any:
    """Snakemake hands nested --config values over as text, and `column: 1` would then be a name."""
    if isinstance(value, Mapping):
        return {key: _retyped(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_retyped(inner) for inner in value]
    return int(value) if isinstance(value, str) and re.fullmatch("0|[1-9][0-9]*", value) else value


class _StrictLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, so a second `sources:` would silently drop the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice: keep one", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _plain_value(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> bool | str:
    """Leave a column named `no` or a source named 2024-01-31 as text. The model knows each key's type."""
    text = str(node.value)
    return {"true": True, "false": False}.get(text.lower(), text)


_StrictLoader.add_constructor("tag:yaml.org,2002:bool", _plain_value)
_StrictLoader.add_constructor("tag:yaml.org,2002:timestamp", _plain_value)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml.load(file, _StrictLoader)
    except FileNotFoundError:
        raise UserError(f"there is no {path} here: run `shardsmith init .`, or name a file with --configfile") from None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{path} is not UTF-8 text ({error.reason} at byte {error.position}): save it as UTF-8"
        ) from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {hiding_secrets(str(error))}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} must set the keys `sources`, `tokenizer` and `objective`")
    return values


def _merge(base: dict[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        below = merged.pop(key, None)
        if isinstance(value, Mapping):
            # `tokenizer: NAME` is short for `tokenizer: {name: NAME}`.
            short_key = SHORT_KEYS.get(key, "name")
            is_short = type(below) in (str, int, float) and "train" not in value
            below = {short_key: below} if short_key and is_short else below
            merged[key] = _merge(below if isinstance(below, dict) else {}, value)
        elif value is not None:  # a key with nothing after it takes its default
            merged[key] = value
    return merged


def _describe(fault: ErrorDetails) -> tuple[str, str]:
    """The key at fault, and what to do about it."""
    key = ""
    parent: type[BaseModel] = Config
    section: type[BaseModel] | None = Config
    for part in fault["loc"]:
        if isinstance(part, int):
            key += f"[{part}]"
        elif key.endswith(".where"):  # a column's name, which is the user's own
            key += f".{part}"
        elif section is not None:  # past a plain value, pydantic names the types that it tried
            key, parent, section = f"{key}.{part}", section, _section_under(section, part)
    key = key.removeprefix(".")
    if fault["type"] == "extra_forbidden":
        return key, f"unknown key. {_suggest(str(fault['loc'][-1]), parent)}"
    if fault["type"] == "missing":
        return key, "this key is required"
    if fault["type"] == "value_error":
        return key, str(fault["ctx"]["error"])
    if fault["type"] == "model_type":
        return key, f"should be a section of keys, not {fault['input']!r}"
    return key, f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}"


def _suggest(key: str, section: type[BaseModel]) -> str:
    keys = [field.alias or name for name, field in section.model_fields.items()]
    if close := difflib.get_close_matches(key.lower(), keys, 1, cutoff=0.7):
        return f"Did you mean `{close[0]}`?"
    for name in Config.model_fields:
        if (other := _section_under(Config, name)) and key in other.model_fields:
            return f"It belongs under `{name}`."
    if key in Config.model_fields:
        return "It belongs at the top level."
    return f"The keys here are: {', '.join(keys)}."


def _section_under(section: type[BaseModel], key: str) -> type[BaseModel] | None:
    annotation = section.model_fields[key].annotation if key in section.model_fields else None
    candidates = [annotation]
    for kind in candidates:  # it grows, to reach into `list[Filter] | None`
        candidates += get_args(kind)
    return next((kind for kind in candidates if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
