"""The `tokenizer` section."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shardsmith.config.section import Section
from shardsmith.config.training import Training
from shardsmith.core.errors import UserError

Role = Literal["pad", "bos", "eos", "unk", "mask", "cls", "sep"]


class Tokenizer(Section):
    main_key = "name"

    name: str | None = None
    """A Hub name, or the path of a folder, a `tokenizer.json`, `vocab.txt`, `vocab.json` or SentencePiece model."""
    revision: str | None = None
    """A branch, tag or commit on the Hub."""
    special_tokens: dict[Role, str] = Field(default_factory=dict)
    """Tokens of the vocabulary by role, such as `{mask: "<m>"}`. Well-known spellings in a bare file need no entry."""
    add_tokens: list[Annotated[str, Field(pattern=r"^\S+$")]] = Field(default_factory=list)
    """Special tokens to add after the last id, such as `<fim_prefix>`. The model's embeddings must grow to match."""
    lowercase: bool | None = None
    """Whether a bare `vocab.txt` is uncased. By default it is, unless it has pieces with capital letters."""
    train: Training | None = None
    """Train a tokenizer on the sources, in place of `name`."""
    engine: Literal["auto", "tokenizers"] = "auto"
    """`auto` takes a fast engine where it agrees with `tokenizers`. The ids are the same either way."""
    parse_special_tokens: bool = False
    """Turn a special token's spelling in the text, such as `[SEP]`, into its id."""
    chat_template: str | None = Field(None, min_length=1)
    """A Jinja file that takes the place of the tokenizer's chat template."""
    chat_date: date = date(2025, 1, 1)
    """The day that a chat template takes for today."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.name is None) == (self.train is None):
            raise ValueError("give either `name` (a Hub name or a path) or `train`")
        if self.train and (self.revision or self.special_tokens or self.lowercase is not None):
            raise ValueError("`revision`, `special_tokens` and `lowercase` go with `name`, not with `train`")
        return self

    def read_chat_template(self) -> str | None:
        if self.chat_template is None:
            return None
        try:
            return Path(self.chat_template).expanduser().read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise UserError(
                f"tokenizer.chat_template: cannot read {self.chat_template[:200]!r} ({cause}). Name a Jinja file."
            ) from None
