"""The `objective` section, which is put together from the settings that each objective declares in its own file."""

from dataclasses import Field as Key
from dataclasses import fields, is_dataclass
from functools import partial, reduce
from importlib import import_module
from operator import or_
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BeforeValidator, Field, create_model, model_validator

from shardsmith.config.section import Section

# Every objective. Its code is the module of that name in `rows/objectives`.
OBJECTIVES = ("tokens", "causal", "mlm", "span")


def _keys_by_objective() -> dict[str, dict[str, Key]]:
    """Each config key, and its declaration in each objective that reads it."""
    keys: dict[str, dict[str, Key]] = {}
    for objective in OBJECTIVES:
        for key in fields(import_module(f"shardsmith.rows.objectives.{objective}").Settings):
            if key.name != "name":
                keys.setdefault(key.name, {})[objective] = key
    return keys


def _pydantic_field(key: Key, **changes: Any) -> tuple[Any, Any]:
    rules = {"default": key.default, **key.metadata, **changes}
    annotation = _with_sections(key.type)
    if presets := rules.pop("presets", None):
        annotation = Annotated[annotation, BeforeValidator(partial(_expand_preset, presets))]
    return annotation, Field(**rules)


def _with_sections(annotation: Any) -> Any:
    """The same type, with a `Section` for each dataclass in it, so that its keys are checked and documented."""
    if isinstance(annotation, type) and is_dataclass(annotation):
        keys: dict[str, Any] = {key.name: _pydantic_field(key) for key in fields(annotation)}
        return create_model(annotation.__name__, __base__=Section, **keys)
    inner = [_with_sections(part) for part in get_args(annotation)]
    if get_origin(annotation) is UnionType:
        return reduce(or_, inner)
    return list[inner[0]] if get_origin(annotation) is list else annotation  # type: ignore[valid-type]


def _expand_preset(presets: dict[str, Any], value: Any) -> Any:
    if isinstance(value, str) and value not in presets:
        raise ValueError(f"there is no preset {value!r}: write {' or '.join(presets)}, or a list")
    return presets[value] if isinstance(value, str) else value


def _shared_field(readers: dict[str, Key]) -> tuple[Any, Any]:
    """One field for a key, whichever objectives read it. Where their defaults differ, `Objective` fills them in."""
    by_meaning: dict[str, list[str]] = {}
    for objective, key in readers.items():
        by_meaning.setdefault(key.metadata["description"], []).append(f"`{objective}`")
    sentences = [
        meaning if len(names) == len(OBJECTIVES) else f"{', '.join(names)}: {meaning}"
        for meaning, names in by_meaning.items()
    ]
    first = next(iter(readers.values()))
    if all(key.default == first.default for key in readers.values()):
        return _pydantic_field(first, description=" ".join(sentences))
    defaults = (f"`{key.default}` for `{objective}`" for objective, key in readers.items() if key.default is not None)
    annotation, field = _pydantic_field(
        first, default=None, description=" ".join([*sentences, f"By default {', '.join(defaults)}."])
    )
    return annotation | None, field


KEYS = _keys_by_objective()

if TYPE_CHECKING:

    class Keys(Section):
        name: str

        def __init__(self, **keys: Any) -> None: ...
        def __getattr__(self, key: str) -> Any: ...
else:
    Keys = create_model(
        "Keys",
        __base__=Section,
        name=(Literal[OBJECTIVES], Field(description="What a row is.")),
        **{name: _shared_field(readers) for name, readers in KEYS.items()},
    )


class Objective(Keys):
    main_key = "name"

    @model_validator(mode="after")
    def _fill_defaults_and_check(self) -> Self:
        for name, readers in KEYS.items():
            if getattr(self, name) is None and self.name in readers:
                # An assignment would record the key as one that the user set, so write to the instance's dict.
                self.__dict__[name] = readers[self.name].default
        self.settings.check()
        return self

    @property
    def settings(self) -> Any:
        """The keys that this objective reads, as its own `RowSettings`."""
        return import_module("shardsmith.rows.builder").settings_of(self)

    def unread_keys(self) -> set[str]:
        return {name for name, readers in KEYS.items() if self.name not in readers}

    def keys_set_in_vain(self) -> list[str]:
        """Unread keys with a value other than their default. `rebuild.yaml` spells out all the defaults."""
        return sorted(self.model_dump(include=self.unread_keys(), exclude_defaults=True))
