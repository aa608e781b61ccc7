"""One entry of `sources`."""

import codecs
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, StrictBool, StrictInt, ValidationInfo, field_validator, model_validator

from shardsmith.config.chat import Chat, Fim
from shardsmith.config.curation import Condition, Filter
from shardsmith.config.formats import FormatName
from shardsmith.config.section import Section
from shardsmith.core.conversations import ChatColumns, Loss
from shardsmith.core.urls import is_url, public_name, scheme_of, without_hub_revision


class Source(Section):
    main_key = "path"

    path: str = Field(min_length=1)
    """A file, folder, archive or glob, relative to the working directory or as a [URL](buckets.md). With
    `format: hub`, a data set's name."""
    column: int | str | list[int | str] = "text"
    """The column that holds the text: a name, a position from 0, or a list of them. In JSON, `a.b` is a nested key."""
    join: str = "\n\n"
    """What goes between the cells when `column` is a list. Empty cells are left out."""
    id: int | str | None = None
    """A column that names each record in `shardsmith trace`, such as a URL. A record that lacks it has a null id."""
    name: str | None = None
    """The source's name in the meta file and the report. By default, its path."""
    weight: float | None = Field(None, ge=0, allow_inf_nan=False)
    """Its share of the stored tokens under `mix`, or else of what the loader draws; and its share in tokenizer
    training. Give one to every source that is trained on, or to none; 0 leaves a source out."""
    partition: Literal["train", "valid", "test"] | None = None
    """Send the whole source to one partition."""
    group_by: int | str | None = None
    """Takes the place of `partition.group_by` for this source. `none` turns it off."""
    format: FormatName | None = None
    """How to read the files. By default, each file's ending says."""
    header: StrictBool | StrictInt | None = None
    """CSV: `false` if there is none, `true` if it is the first row, or its line number. By default, it is found."""
    delimiter: str | None = None
    """CSV: the character between fields. By default, it is found among comma, tab, `;` and `|`."""
    quote: str | None = None
    """CSV: the character that encloses fields, by default `"`. `none` makes quotes ordinary text."""
    escape: Literal["none", "quotes", "sql"] | None = None
    """CSV: backslash escapes. `quotes` is `\\"` and `\\\\`; `sql` is a Postgres or MySQL export."""
    encoding: str = "utf-8"
    """The encoding of CSV, JSON and plain text, such as `latin-1` or `utf-16`."""
    document: Literal["line", "paragraph", "file"] | None = None
    """Plain text: what makes one document. By default a line, unless the file plainly is laid out otherwise."""
    separator: str | None = None
    """Plain text: a line that ends a document, such as `<|endoftext|>`."""
    records: str | None = Field(None, min_length=1)
    """JSON: the key that holds the array of records. `a.b` is a nested key."""
    config: str | None = None
    """Hub: the data set's configuration, such as `wikitext-2-raw-v1`."""
    split: str | None = None
    """The split to read, or `all`. It is needed where a data set, folder, glob or archive has several."""
    revision: str | None = None
    """Hub: a commit, tag or branch; by default, the main branch. The meta file records the commit that was read."""
    where: dict[str, Condition] = Field(default_factory=dict)
    """Keep the records whose other columns pass these tests. See [curation.md](curation.md#where)."""
    filters: list[Filter] | None = None
    """Takes the place of the top-level `filters` for this source."""
    chat: Chat | None = None
    """The records are conversations. Give the column of their messages, or a section."""
    loss: Loss = "assistant"
    """Chat: train on the assistant's turns, on the last of them, or on everything."""
    fim: Fim | None = None
    """Fill in the middle: the share of documents to transform, or a section."""
    parse_special_tokens: bool | None = None
    """Takes the place of the tokenizer's setting of that name, for text that is already rendered."""
    bad_rows: Literal["error", "skip"] = "error"
    """Stop at a record that cannot be read, or count it and list it in `bad_rows.jsonl`."""

    _whole_url: str = PrivateAttr("")

    @field_validator("column")
    @classmethod
    def _usable_columns(cls, value: int | str | list[int | str]) -> int | str | list[int | str]:
        columns = value if isinstance(value, list) else [value]
        if not columns or any(column < 0 if isinstance(column, int) else not column.strip() for column in columns):
            raise ValueError("give a name, a position from 0, or a list of them")
        return value

    @field_validator("group_by", mode="before")
    @classmethod
    def _no_group(cls, value: Any) -> Any:
        """`false` would otherwise be taken for the column at position 0."""
        if value is True:
            raise ValueError("give a column's name, its position from 0, or `none`")
        return "none" if value is False or value == "None" else value

    @field_validator("id", "group_by")
    @classmethod
    def _usable_id(cls, value: int | str | None) -> int | str | None:
        if value is not None and (value < 0 if isinstance(value, int) else not value.strip()):
            raise ValueError("give a column's name, or its position from 0")
        return value

    @field_validator("filters", mode="before")
    @classmethod
    def _one_entry_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("header", mode="before")
    @classmethod
    def _yes_or_no(cls, value: Any) -> Any:
        return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower(), value)

    @field_validator("header")
    @classmethod
    def _line_from_one(cls, value: bool | int | None) -> bool | int | None:
        if type(value) is int and value < 1:
            raise ValueError("lines count from 1: give true, false or the header's line number")
        return value

    @field_validator("delimiter", "quote")
    @classmethod
    def _one_character(cls, value: str | None, field: ValidationInfo) -> str | None:
        if value is None:
            return None
        if field.field_name == "quote" and value in ("", "none"):
            return "none"
        character = "\t" if value in ("tab", "\\t") else value
        if len(character) != 1 or not character.isascii() or character in "\r\n":
            raise ValueError("give one ASCII character")
        return character

    @field_validator("separator")
    @classmethod
    def _one_line(cls, value: str | None) -> str | None:
        if value is not None and len(value.strip().splitlines()) != 1:
            raise ValueError("give the text of one line; for blank lines, set `document: paragraph` instead")
        return value and value.strip()

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            "a".encode(value)
        except LookupError:
            raise ValueError(f"{value!r} is not a text encoding; try utf-8, utf-16, latin-1 or cp1252") from None
        return codecs.lookup(value).name

    @model_validator(mode="after")
    def _name_url(self) -> Self:
        if not is_url(self.path) or self._whole_url:
            return self
        self._whole_url = self.path
        self.path, revision = without_hub_revision(public_name(self.path))
        if revision and self.revision:
            raise ValueError("both `revision` and the @ in `path` name a revision: keep one")
        self.revision = self.revision or revision
        if self.format == "hub":
            raise ValueError("with `format: hub`, give the data set as OWNER/NAME; for a URL, leave `format` out")
        return self

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.config or (self.revision and not self.is_on_hub)) and self.format != "hub":
            raise ValueError("`config` and `revision` need `format: hub`")
        if self.separator and self.document:
            raise ValueError("`separator` and `document` both say what makes a document: keep one")
        if self.escape in ("quotes", "sql") and "\\" in (self.delimiter, self.quote):
            raise ValueError("with `escape`, a backslash cannot be the `delimiter` or the `quote`")
        if self.delimiter == (self.quote or '"'):
            raise ValueError("`delimiter` and `quote` must differ")
        return self

    @model_validator(mode="after")
    def _chat_keys_agree(self) -> Self:
        if self.chat and self.column != "text":
            raise ValueError("`chat` names the columns of a conversation: remove `column`")
        if self.chat and self.fim:
            raise ValueError("`fim` cannot transform conversations: keep `chat` or `fim`")
        if self.loss != "assistant" and not self.chat:
            raise ValueError("`loss` needs `chat`")
        return self

    @property
    def chat_columns(self) -> ChatColumns | None:
        if not (chat := self.chat):
            return None
        return ChatColumns(
            chat.messages, tuple(chat.prompt), tuple(chat.completion), chat.system, chat.tools, self.join
        )

    @property
    def columns(self) -> list[int | str]:
        if self.chat:
            return []
        return self.column if isinstance(self.column, list) else [self.column]

    @property
    def label(self) -> str:
        return self.name or self.path

    @property
    def whole_url(self) -> str:
        """With any password or signature, which `path` has lost. Never print or store it."""
        return self._whole_url

    @property
    def is_on_hub(self) -> bool:
        return self.needs_network or scheme_of(self.path) == "hf"

    @property
    def needs_network(self) -> bool:
        return self.format == "hub" and not Path(self.path).expanduser().exists()
