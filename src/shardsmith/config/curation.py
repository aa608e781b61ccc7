"""`where`, `filters`, `dedup` and `decontaminate`. A rule's drop reason is its filter's name and its key here."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, field_validator, model_validator

from shardsmith.config.section import Section

Value = StrictBool | StrictInt | StrictFloat | StrictStr
# `null` turns a rule off.
Share = Annotated[float, Field(ge=0, le=1)] | None
Ratio = Annotated[float, Field(ge=0)] | None
Count = Annotated[int, Field(ge=0)] | None


class Condition(Section):
    """What a cell must be. A value, or a list of values, is short for `in`."""

    model_config = Section.model_config | {"serialize_by_alias": True}

    among: list[Value] | None = Field(None, alias="in", min_length=1)
    """It equals one of these."""
    not_among: list[Value] | None = Field(None, alias="not", min_length=1)
    """It equals none of these."""
    min: float | None = None
    """It is a number, and at least this."""
    max: float | None = None
    """It is a number, and at most this."""

    @model_validator(mode="before")
    @classmethod
    def _values_alone(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"in": value}

    @field_validator("among", "not_among", mode="before")
    @classmethod
    def _one_value_alone(cls, value: Any) -> Any:
        return value if value is None or isinstance(value, list) else [value]

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not (self.among or self.not_among or self.needs_number):
            raise ValueError("give a value, a list of values, `min`, `max` or `not`. A null passes no test")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so nothing would pass: swap them")
        return self

    @property
    def needs_number(self) -> bool:
        return self.min is not None or self.max is not None


class GopherQuality(Section):
    min_words: Count = 50
    """Words that are not all punctuation."""
    max_words: Count = 100_000
    """The same words."""
    min_word_length: Ratio = 3
    """Their mean length, in characters."""
    max_word_length: Ratio = 10
    """The same mean."""
    max_hashes: Ratio = 0.1
    """`#` signs for each word. From here on, punctuation marks count as words."""
    max_ellipses: Ratio = 0.1
    """Ellipses for each word."""
    max_bullet_lines: Share = 0.9
    """The share of lines that start with `•` or `-`."""
    max_ellipsis_lines: Share = 0.3
    """The share of lines that end in an ellipsis."""
    min_letter_words: Share = 0.8
    """The share of words that hold a letter."""
    min_stop_words: Count = 2
    """How many different `stop_words` occur."""
    stop_words: list[str] = Field(["the", "be", "to", "of", "and", "that", "have", "with"])
    """Common words of the language. Case counts."""

    @model_validator(mode="after")
    def _enough_stop_words(self) -> Self:
        if (self.min_stop_words or 0) > len(set(self.stop_words)):
            raise ValueError("`min_stop_words` is more than `stop_words` holds, so nothing would pass: lower it")
        return self


class GopherRepetition(Section):
    max_paragraphs: Share = 0.3
    """The share of paragraphs that repeat an earlier one."""
    max_paragraph_characters: Share = 0.2
    """The share of characters in those."""
    max_lines: Share = 0.3
    """The share of lines that repeat an earlier one."""
    max_line_characters: Share = 0.2
    """The share of characters in those."""
    max_top_2_gram: Ratio = 0.2
    """The share of characters in the copies of the commonest 2 words in a row."""
    max_top_3_gram: Ratio = 0.18
    """The same for 3 words."""
    max_top_4_gram: Ratio = 0.16
    """The same for 4 words."""
    max_5_grams: Share = 0.15
    """The share of characters in runs of 5 words that repeat an earlier run."""
    max_6_grams: Share = 0.14
    """The same for 6 words."""
    max_7_grams: Share = 0.13
    """The same for 7 words."""
    max_8_grams: Share = 0.12
    """The same for 8 words."""
    max_9_grams: Share = 0.11
    """The same for 9 words."""
    max_10_grams: Share = 0.1
    """The same for 10 words."""


class C4(Section):
    max_word_length: Count = 1000
    """Remove lines with a longer run of characters between spaces."""
    citations: bool = True
    """Delete `[1]`, `[edit]` and `[citation needed]`."""
    end_punctuation: bool = False
    """Remove lines that do not end in `.`, `?`, `!` or a straight quote. C4 itself did, and FineWeb did not."""
    min_line_words: Count = 3
    """Remove lines with fewer runs of characters between spaces."""
    javascript: bool = True
    """Remove lines that mention JavaScript."""
    policy: bool = True
    """Remove lines about terms of use, privacy policies and cookies."""
    lorem_ipsum: bool = True
    """Drop documents that say "lorem ipsum"."""
    curly_bracket: bool = True
    """Drop documents that hold `{`."""
    min_sentences: Count = 5
    """Drop documents with fewer sentences left."""


class FineWeb(Section):
    min_punctuated_lines: Share = 0.12
    """The share of non-blank lines that end in a mark that ends sentences."""
    max_short_lines: Share = 0.67
    """The share of non-blank lines that are short."""
    short_line_length: int = Field(30, ge=0)
    """The most characters in a short line."""
    max_line_characters: Share = 0.01
    """The share of characters in lines that repeat an earlier one."""
    max_newlines: Ratio = 0.3
    """Newlines for each word."""


class Filter(Section):
    """One step of `filters`. A name alone stands for that filter with its defaults."""

    gopher_repetition: GopherRepetition | None = None
    """Drop documents that repeat themselves."""
    gopher_quality: GopherQuality | None = None
    """Drop documents that are not running English text."""
    c4: C4 | None = None
    """Remove boilerplate lines, and drop code and stubs."""
    fineweb: FineWeb | None = None
    """Drop lists and fragments."""
    language: list[str] | None = Field(None, min_length=1)
    """Keep these languages, by ISO 639-1 code. It needs the `language` extra."""
    python: str | None = None
    """`FILE:FUNCTION`: a function that returns the text, changed or not, or `None` to drop it."""
    columns: list[str] = Field(default_factory=list)
    """The columns that the `python` function gets as keyword arguments."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        if value in ("language", "python"):
            example = "{language: [en]}" if value == "language" else '{python: "clean.py:tidy"}'
            raise ValueError(f"`{value}` needs a value, as in {example}")
        return {value: {}} if isinstance(value, str) else value

    @field_validator("language", "columns", mode="before")
    @classmethod
    def _one_entry_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("python")
    @classmethod
    def _file_and_function(cls, value: str | None) -> str | None:
        if value is not None:
            file, _, function = value.rpartition(":")
            if not file or not function.isidentifier():
                raise ValueError("give a file and a function in it, as in clean.py:tidy")
        return value

    @model_validator(mode="after")
    def _one_filter(self) -> Self:
        if len(self._names()) != 1:
            raise ValueError("name one filter in each entry, as in [c4, {gopher_quality: {min_words: 20}}]")
        if self.columns and not self.python:
            raise ValueError("only a `python` filter takes `columns`: remove it")
        return self

    def _names(self) -> list[str]:
        return [name for name, settings in self if name != "columns" and settings is not None]

    @property
    def name(self) -> str:
        return self._names()[0]

    @property
    def python_file(self) -> Path:
        return Path(str(self.python).rpartition(":")[0]).expanduser()

    @property
    def python_function(self) -> str:
        return str(self.python).rpartition(":")[2]


class NearDedup(Section):
    threshold: float = Field(0.8, ge=0.5, le=1)
    """Drop a document whose Jaccard similarity to an earlier one, over runs of five words, is at least this."""

    @property
    def band_bytes(self) -> int:
        """How many bytes in a row two signatures must share to be compared. Most pairs at the threshold then are."""
        return 8 if self.threshold >= 0.78 else 4
