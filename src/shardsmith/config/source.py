"""One entry of `sources`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from shardsmith.config.section import Section


class Source(Section):
    path: str = Field(min_length=1)
    """A file, folder or glob, relative to the working directory."""
    column: int | str | list[int | str] = "text"
    """The column that holds the text: a name, a position from 0, or a list of them."""
    name: str | None = None
    """The source's name in the meta file and the report. By default, its path."""
    weight: float | None = Field(None, gt=0)
    """Its share in tokenizer training and in the loader's mixing. It does not change what is stored."""
    partition: Literal["train", "valid", "test"] | None = None
    """Send the whole source to one partition."""
    bad_rows: Literal["error", "skip"] = "error"
    """Stop at a record that cannot be read, or count it and list it in `bad_rows.jsonl`."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        return self.name or self.path

    @property
    def needs_network(self) -> bool:
        return False
