"""The base of every part of the config."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    # Deferred, because a job pays at start-up for every model that it builds.
    model_config = ConfigDict(
        extra="forbid", defer_build=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )
    main_key: ClassVar[str | None] = None  # the key that a plain value in place of the section stands for

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: Any) -> Any:
        return {cls.main_key: value} if cls.main_key and isinstance(value, str) else value
