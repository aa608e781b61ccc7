"""One entry of `export`."""

from typing import Any, Literal

from pydantic import model_validator

from shardsmith.config.objective import Objective
from shardsmith.config.section import Section


class Export(Section):
    name: Literal["parquet", "joblib", "torch", "pandas", "megatron", "datatrove", "llmc"]
    """The layout."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    def check(self, objective: Objective) -> None:
        """Raise ValueError if this layout cannot hold the objective."""
