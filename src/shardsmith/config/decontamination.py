"""The `decontaminate` section."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from shardsmith.config.section import Section
from shardsmith.config.source import Source

# The keys of a source that say where its texts are. The others would do nothing here.
READING_KEYS = {
    *("path", "name", "column", "join", "format", "header", "delimiter", "quote", "escape", "encoding", "document"),
    *("separator", "records", "config", "split", "revision", "bad_rows", "chat"),
}


class Decontamination(Section):
    against: list[Source] = Field(min_length=1)
    """The benchmarks, written like `sources`."""
    words: int = Field(13, ge=1, le=100)
    """Drop a training document that shares this many words in a row with an item, or all of a shorter item."""
    min_words: int = Field(5, ge=1)
    """An item with fewer words is not checked, and is counted in the meta file."""

    @model_validator(mode="before")
    @classmethod
    def _benchmarks_alone(cls, value: Any) -> Any:
        is_source = isinstance(value, dict) and "path" in value
        return {"against": value} if is_source or isinstance(value, str | list) else value

    @field_validator("against", mode="before")
    @classmethod
    def _one_entry_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @model_validator(mode="after")
    def _keys_act(self) -> Self:
        for source in self.against:
            for key in source.model_dump(exclude=READING_KEYS, exclude_defaults=True):
                raise ValueError(f"`{key}` does nothing on a benchmark: remove it from {source.label}")
        if "min_words" not in self.model_fields_set:
            self.min_words = min(self.min_words, self.words)
        if self.min_words > self.words:
            raise ValueError("`min_words` is above `words`: lower it")
        return self
