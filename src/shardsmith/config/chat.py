"""A source's `chat` and `fim` sections."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from shardsmith.config.section import Section


class Chat(Section):
    main_key = "messages"

    messages: str | None = Field(None, min_length=1)
    """The column that holds a list of messages: `{role, content}`, or ShareGPT's `{from, value}`."""
    prompt: list[str] = Field(default_factory=list)
    """In place of `messages`: the column of the user's turn, or several, which the source's `join` joins."""
    completion: list[str] = Field(default_factory=list)
    """The column of the assistant's turn, or several."""
    system: str | None = Field(None, min_length=1)
    """A column that holds a system message."""
    tools: str = Field("tools", min_length=1)
    """The column that holds the JSON schemas of the conversation's tools. Records may lack it."""

    @field_validator("prompt", "completion", mode="before")
    @classmethod
    def _one_column_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if not bool(self.prompt) == bool(self.completion) == (self.messages is None):
            raise ValueError("give either `messages`, or both `prompt` and `completion`")
        return self


class Fim(Section):
    rate: float = Field(0.5, ge=0, le=1)
    """The share of documents that are transformed."""
    spm: float = Field(0.5, ge=0, le=1)
    """The share of transformed pieces in suffix-prefix-middle order. The others are prefix-suffix-middle."""
    tokens: list[str] | None = Field(None, min_length=3, max_length=3)
    """The prefix, suffix and middle sentinels, in that order. By default, they are found by their usual spellings."""

    @model_validator(mode="before")
    @classmethod
    def _rate_alone(cls, value: Any) -> Any:
        return {"rate": value} if type(value) in (int, float) else value

    @field_validator("tokens", mode="before")
    @classmethod
    def _tokens_by_name(cls, value: Any) -> Any:
        parts = ("prefix", "suffix", "middle")
        return [value[part] for part in parts] if isinstance(value, dict) and set(value) == set(parts) else value

    @field_validator("tokens")
    @classmethod
    def _distinct_tokens(cls, value: list[str] | None) -> list[str] | None:
        if value and len(set(value)) < 3:
            raise ValueError("give three different tokens")
        return value
