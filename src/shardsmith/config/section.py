"""The base of every part of the config."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # Deferred, because a job pays at start-up for every model that it builds.
    model_config = ConfigDict(
        extra="forbid", defer_build=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )
